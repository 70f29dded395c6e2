"""Going on from a cut answer. Nothing here has I/O, a clock or randomness. docs/seam.md has the rules.

transcript   what the client has received, and whether it can be continued
wholeness    whether a text is clearly unfinished
leaked_calls a tool call that comes as text
briefing     what a continuation is told of tool calls
resume       how to ask a model for the rest
splice       which frames of the reply are new to the client, and what the whole answer then cost
seam         where the new text joins the old. `sent_text` describes the old text's end, `align` finds it in
             the new, and `cues`, `restart` and `stutter` say when the new text is no continuation
cut_word     half a word that is taken for a whole one. `cut_line` is the same for a row or a line of code
repeats      an earlier sentence that is said again, unless `refrains` finds that it is on purpose
loops        a line or a few, said over and over
tables       a second header in a Markdown table
script       words and sentences in any script
document     whether a JSON document is whole, and fits its schema
"""
