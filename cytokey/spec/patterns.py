"""The shapes of strings, written to mean the same to pydantic, to Python and to an editor's JSON Schema."""

_CONTROL = r"\x00-\x1f\x7f-\x9f"

ID = rf"^[^\s/\\._{_CONTROL}]([^/\\{_CONTROL}]*[^\s/\\{_CONTROL}])?$"
LINE = rf"^ *[^ {_CONTROL}][^{_CONTROL}]*$"
TEXT = r"^[^\x00-\x08\x0b-\x1f\x7f-\x9f]*$"
VERSION = r"^(0|[1-9][0-9]{0,8})(\.(0|[1-9][0-9]{0,8})){0,2}$"
ONTOLOGY = r"^[A-Za-z][A-Za-z0-9]{0,30}:[0-9]{1,30}$"

REMEDIES = {
    ID: "is not a valid id. Leave out / and \\, spaces at either end, and a leading . or _. A label takes any text.",
    LINE: "is blank or holds a control character. Write one line of text.",
    TEXT: "holds a control character. Remove it.",
    VERSION: 'is not a version. Write up to three numbers, such as "1" or "1.2.0".',
    ONTOLOGY: 'is not an ontology id. Write it as in "CL:0000625".',
}
