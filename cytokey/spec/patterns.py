"""The shapes of strings, written to mean the same to pydantic, to Python and to an editor's JSON Schema."""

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
