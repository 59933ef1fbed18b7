"""How large a document may be. Documents come from strangers, so each limit is checked before the work it bounds."""

MAX_BYTES = 64 * 2**20
"""One file or download, after decompression, and all the files of one load together."""

MAX_NESTING = 32
"""Objects and lists within one another."""

MAX_REFERENCE_DEPTH = 16
"""Documents in a chain, each naming or holding the next."""

MAX_REFERENCES = 1_000
"""References followed in one load."""

MAX_VALUES = 5_000_000
"""Genes and other values in a document once its references are filled in."""

MAX_KEYS = 200_000
"""Keys over all the objects of a file. A list's items count too, unless they are text."""

MAX_PROBLEMS = 100
"""Problems described for one document. Finding a remedy takes time."""

MAX_TYPES = 2_000
MAX_TREE_DEPTH = 16
MAX_SOURCES = 100
MAX_MARKERS = 5_000
MAX_SETS = 100_000
MAX_SET_GENES = 100_000
MAX_STEPS = 100

MAX_ID_LENGTH = 100
MAX_LINE_LENGTH = 2_000
MAX_TEXT_LENGTH = 20_000
