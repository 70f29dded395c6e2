"""Hosted web search. Where it is a request's only tool, an answer that is written without it is made up."""

from spliceway.dialects.draft import Draft, unfit
from spliceway.dialects.prompt import Prompt, Search


def needed(prompt: Prompt) -> Search | None:
    """Beside the client's own tools, search is only an offer, and agents make that offer on every turn."""
    refused = prompt.choice and prompt.choice.mode == "none"
    return None if prompt.tools or refused else prompt.search


def translated(prompt: Prompt, draft: Draft, filters: tuple[str, ...]) -> Search | None:
    """The search to offer. `filters` are the kinds of domain list that the API takes."""
    if search := needed(prompt):
        if draft.dialect.name in draft.quirks.web_search and search.live and search.domains.keys() <= {*filters}:
            return search
        do_without(draft)
    if prompt.search:
        draft.note("left out a hosted tool")
    return None


def do_without(draft: Draft) -> None:
    """Rules the target out, unless the search has been made and it is told the results."""
    if not (draft.rest and draft.rest.after_hosted_calls):
        unfit("the request's only tool is web search, which it cannot make")
