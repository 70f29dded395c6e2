"""The wire formats. None does I/O.

A request goes client -> `request` -> `fit` -> upstream. An answer comes back upstream -> a `reader`
-> `frames` -> a `writer` -> client. Where both sides speak one API the bytes are relayed; otherwise they
pass through one neutral form, so no code knows about a pair of APIs.

dialect, registry               the type that describes a wire format, and the value for each
chat/, responses/, anthropic/   one folder for each API that carries a conversation
gemini/, converse/              formats that only upstreams speak
passthrough/                    the other calls that name a model, relayed as they are
prompt, frames                  the neutral forms of a request and of an answer
draft, history                  one attempt's body while `fit` makes it, and the turns in it
abridge                         fitting only the new turns of a conversation that goes on
fields, tools, schemas, tail    the edits to a body that the APIs share
translation, params             what those two share: a body that is always written from the neutral form
claude                          Claude's rules, in any API that reaches it
needs, embeddings               what a request asks of its answer
pins, tags, response_store      state that one provider holds, and how we know which
emulation, stops                what we do for a target that cannot: forced tools, schemas, stop sequences
gaps                            calls with no result, results with no call, and an empty last message
turn_order, counting            late system messages, and an estimate of tokens
conversation                    the key that keeps a conversation on one member of a pool
search                          hosted web search
finish, think                   finish reasons, and `<think>` blocks, in any API
values, blanks                  helpers for JSON of any shape, and for blanks of the wrong type
sse                             server-sent events
"""
