"""The typing step: a hierarchy of marker lists gives each cell a type at every level."""

from cytokey.steps.typing.hieratype import HieraTypeTyping
from cytokey.steps.typing.refined import RefinedTyping

METHODS = (RefinedTyping, HieraTypeTyping)
IN_WORDS = {method.model_fields["method"].default: method.in_words for method in METHODS}
