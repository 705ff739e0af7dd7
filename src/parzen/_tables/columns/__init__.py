"""How the columns of a data frame become features, for the commands and for Python alike.

kinds, set_aside, places
    Tell categories from values, name the columns that are of no use, and find a latitude and a longitude.
encoder, choice
    Encode the other columns as numbers, and choose how. Plain numbers and categories are in `encoder`.
dates, text, vectors
    Encode one further kind of column each. Text is counted by `ngrams`, and `wide` keeps such counts sparse.
table, target
    Choose the target and the features among the columns of a file, as the flags say.
schema
    Remembers those columns, so that another file can be read in the same way.
"""
