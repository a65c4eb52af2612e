"""Where a page is a template, whose pictures are known only once the site is built."""

import re
from bisect import bisect_left

TEMPLATE = "pictures that a template names or labels"
_TAG = re.compile(
    # Liquid's and Hugo's listings of code, and then single tags. The limits keep an unclosed one from taking long.
    r"\{[{%][-<% ]*(highlight|comment)\b.{0,20000}?\{[{%][-<% ]*(?:end|/ ?)\1"
    r"|\{\{.{0,2000}?\}\}|\{%.{0,2000}?%\}|<%.{0,2000}?%>|<\?(?:php|=).{0,20000}?\?>|\$\{[^\n}]{1,200}\}",
    re.DOTALL,
)
# As in Vue, Alpine, Angular and Thymeleaf.
_BOUND = re.compile(r"(?:[\w-]*:|\[(?:attr\.)?|ng-(?:attr-)?)(?:alt|src|srcset|aria-label)\]?|v-bind")


def is_bound(attribute: str) -> bool:
    return _BOUND.fullmatch(attribute) is not None


class TemplateTags:
    def __init__(self, text: str) -> None:
        self._spans = [found.span() for found in _TAG.finditer(text)]

    def overlap(self, start: int, end: int) -> bool:
        earlier = bisect_left(self._spans, (end, 0))
        return earlier > 0 and self._spans[earlier - 1][1] > start
