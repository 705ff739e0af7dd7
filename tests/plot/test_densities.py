"""Maps, k-NN densities, names on the axes, and arguments that do not apply."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import parzen
from parzen import KernelDensity, KNeighborsDensity, plot

X = np.random.default_rng(0).normal(size=(200, 2))
LINE = X[:, :1]


def drawn(model, draw=plot.density, **arguments):
    ax = draw(model, ax=Figure().subplots(), **arguments)
    ax.figure.draw_without_rendering()
    return ax


def on_sphere(degrees, kind=KernelDensity):
    north, east = degrees.T
    return kind(metric="haversine").fit(np.radians(np.c_[north, (east + 180) % 360 - 180]))


def globe(n):
    rng = np.random.default_rng(1)
    return np.c_[np.degrees(np.arcsin(rng.uniform(-1, 1, n))), rng.uniform(-180, 180, n)]


@pytest.mark.parametrize("kind", [KernelDensity, KNeighborsDensity])
@pytest.mark.parametrize("longitude", [-100, 0, 180])
def test_a_map_is_whole_and_in_degrees_with_north_up(kind, longitude):
    places = [60, longitude] + X * [1, 4]
    ax = drawn(on_sphere(places, kind))
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("longitude", "latitude")
    assert_allclose(np.sort(ax.lines[0].get_xydata(), axis=0), np.sort(places[:, ::-1], axis=0))
    assert 0 < np.diff(ax.get_xlim()) < 50 and 0 < np.diff(ax.get_ylim()) < 15
    assert ax.get_aspect() == pytest.approx(2, rel=0.05) and not ax.get_title("right")
    densest = ax.collections[0].get_paths()[-1].get_extents()
    assert densest.contains(longitude, 60) and densest.width > 1.5 * densest.height


def test_longitudes_past_the_date_line_are_west():
    ax = drawn(on_sphere([-20, 180] + 3 * X))
    assert [ax.xaxis.get_major_formatter()(x) for x in (170, 180, 190)] == ["170°E", "180°", "170°W"]
    assert ax.yaxis.get_major_formatter()(-20.5) == "20.5°S"


@pytest.mark.parametrize("kind", [KernelDensity, KNeighborsDensity])
def test_maps_of_a_pole_and_of_the_globe(kind):
    ax = drawn(on_sphere(np.c_[90 - 4 * np.hypot(*X.T), np.degrees(np.arctan2(*X.T))], kind))
    assert np.ptp(ax.get_xlim()) == pytest.approx(360) and ax.get_ylim()[1] == 90 and ax.get_ylim()[0] > 60
    ax = drawn(on_sphere(globe(400), kind))
    assert_allclose([*ax.get_xlim(), *ax.get_ylim(), ax.get_aspect()], [-180, 180, -90, 90, 1])


def test_a_map_of_the_globe_is_not_cut_through_a_cluster():
    west, east = drawn(on_sphere(np.r_[globe(400), [0, 180] + 3 * X])).get_xlim()
    assert west < 165 and east > 195


def test_a_knn_density_is_drawn_as_it_is():
    x, values = drawn(KNeighborsDensity(10).fit(LINE)).lines[0].get_data()
    assert_allclose(values, 10 / (200 * 2 * np.sort(np.abs(x - LINE), axis=0)[9]))
    model = KNeighborsDensity(10).fit(X)
    regions = drawn(model).collections[0]
    on_edge = model.pdf(regions.get_paths()[-1].vertices)
    assert np.median(on_edge) == pytest.approx(regions.levels[-2], rel=0.02)


@pytest.mark.parametrize("rows", [X.round(), LINE.round(), np.zeros((9, 1)), np.zeros((9, 2))])
def test_infinite_peaks_of_a_knn_density_leave_a_finite_view(rows):
    assert np.ptp(drawn(KNeighborsDensity(2).fit(rows)).get_ylim()) < 1000


@pytest.mark.parametrize("draw", [plot.density, plot.window_sum])
def test_a_series_names_the_axis(draw):
    assert drawn(pd.Series(X[:9, 0], name="$ a day"), draw).get_xlabel() == r"\$ a day"


def test_a_column_called_name_is_not_taken_for_a_series_name():
    ax = drawn(pd.DataFrame(X, columns=["name", "size"]))
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("name", "size")


def test_the_band_takes_weights_as_counts_only_if_asked():
    model = KernelDensity(0.4).fit(LINE, sample_weight=np.full(200, 100))
    for counts in False, True:
        ax = drawn(model, band=True, counts=counts, rug=False)
        _, upper = model.band(ax.lines[0].get_xdata()[:, None], random_state=0, counts=counts)
        assert ax.collections[0].get_paths()[0].vertices[:, 1].max() == upper.max() < ax.get_ylim()[1]


def test_masses_with_one_level_are_all_named():
    ax = drawn(KernelDensity(1).fit(X[:5]), masses=[0.98, 0.99])
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["99%, 98%"]


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (X, {"band": True}, "band=True needs"),
        (KNeighborsDensity().fit(LINE), {"band": True}, "band=True needs"),
        (LINE, {"band": 0.9}, "band must be"),
        (LINE, {"rug": "no"}, "rug must be"),
        (LINE, {"counts": True}, "counts=True changes only"),
        (LINE, {"masses": [0.5]}, "masses needs"),
        (KNeighborsDensity().fit(X), {"masses": [0.5]}, "masses needs"),
        (X, {"masses": []}, "masses must"),
        (X, {"masses": [50]}, "masses must"),
        (parzen.NearestNeighbors(), {}, "model must be"),
        (KNeighborsDensity(), {}, "not fitted"),
        (parzen.voronoi(X[:5]), {"draw": plot.voronoi, "y": range(5)}, "y does not apply"),
        (
            parzen.KNeighborsClassifier().fit(X, X[:, 0] > 0),
            {"draw": plot.decision_regions, "y": X[:, 1] > 0},
            "y labels",
        ),
    ],
)
def test_no_argument_is_ignored(model, arguments, message):
    with pytest.raises(ValueError, match=message):
        drawn(model, **arguments)
