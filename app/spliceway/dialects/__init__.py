"""The wire formats. Each can face an upstream or a client, and none does I/O.

A request goes client -> `request` -> `fit` -> upstream. An answer comes back upstream -> a `reader`
-> frames -> a `writer` -> client. Where both sides speak one API the bytes are relayed; otherwise they
pass through one neutral form, so no code knows about a pair of APIs.

chat/, responses/, anthropic/   one folder for each API that carries a conversation. For requests it has
                                `parse`, `build`, and `adapt` with `history` for a target's quirks
plain/                          the other calls that name a model, relayed as they are
tags                            marks that say which provider wrote an id or a signature
prompt, draft                   a request's neutral form, and one attempt's body while `fit` makes it
fields, tools, schemas, tail    the edits to a body that all three APIs share
pins                            state that ties a request to one provider
"""
