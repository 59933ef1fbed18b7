"""How large a document may be, and the shapes of its strings.

Documents come from strangers, so each limit is checked before the work that it bounds. Each pattern means the same to
pydantic, to Python and to an editor's JSON Schema.
"""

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
MAX_STATES = 100
MAX_TREE_DEPTH = 16
MAX_SOURCES = 100
MAX_MARKERS = 5_000
MAX_SETS = 100_000
MAX_SET_GENES = 100_000
MAX_STEPS = 100

MAX_ID_LENGTH = 100
MAX_LINE_LENGTH = 2_000
MAX_TEXT_LENGTH = 20_000

_CONTROL = r"\x00-\x1f\x7f-\x9f"

ID = rf"^[^\s/\\._{_CONTROL}]([^/\\{_CONTROL}]*[^\s/\\{_CONTROL}])?$"
RESERVED = r"^([Uu][Nn][Kk][Nn][Oo][Ww][Nn]|zarr\.json)$"
LINE = rf"^ *[^ {_CONTROL}][^{_CONTROL}]*$"
TEXT = r"^[^\x00-\x08\x0b-\x1f\x7f-\x9f]*$"
VERSION = r"^(0|[1-9][0-9]{0,8})(\.(0|[1-9][0-9]{0,8})){0,2}$"
ONTOLOGY = r"^[A-Za-z][A-Za-z0-9]{0,30}:[0-9]{1,30}$"
NAME = r"^[a-z0-9]([a-z0-9._-]{0,98}[a-z0-9])?$"
SHA256 = r"^[0-9a-f]{64}$"

REMEDIES = {
    NAME: 'is not a name for a registry or its documents. Use a-z, 0-9 and - _ . between them, as in "my-lab".',
    SHA256: "is not a SHA-256 hash. Write 64 hexadecimal digits in lower case.",
    ID: "is not a valid id. Leave out / and \\, spaces at either end, and a leading . or _. A label takes any text.",
    LINE: "is blank or holds a control character. Write one line of text.",
    TEXT: "holds a control character. Remove it.",
    VERSION: 'is not a version. Write up to three numbers, such as "1" or "1.2.0".',
    ONTOLOGY: 'is not an ontology id. Write it as in "CL:0000625".',
}
