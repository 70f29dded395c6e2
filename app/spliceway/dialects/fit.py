"""Make a request fit one target."""

from spliceway.config.target import Target
from spliceway.core import wire
from spliceway.core.ledger import Ledger
from spliceway.dialects.request import Fitted, Request, Rest

PATHS = {"chat": "/chat/completions", "responses": "/responses", "anthropic": "/messages"}


def fit(
    request: Request,
    target: Target,
    primary: Target,
    ledger: Ledger,
    rest: Rest | None = None,
    without: frozenset[str] = frozenset(),
) -> Fitted:
    """The call to make to `target`, for a client that asked for `primary`.

    `without` names what the target has refused in this request (see `Failure.refused`). Raises a Fault of kind
    UNFIT if the target cannot honour the request, and an ApiError if no target could.
    """
    fields: wire.Json = {**request.fields, "model": target.model}
    if rest:
        turns = [{"role": "assistant", "content": rest.resume.partial}]
        turns += [{"role": "user", "content": rest.resume.instruction}] if rest.resume.instruction else []
        fields["messages"] = request.get("messages") + turns
        fields.pop("response_format", None)
    return Fitted(target.api, target.base_url + PATHS[target.api], wire.dumps(fields), dict(request.headers))
