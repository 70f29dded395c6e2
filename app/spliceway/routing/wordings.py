"""The codes and words by which errors are known. `quirks.error_wordings` adds to them for one provider."""

import re

from spliceway.routing.failure import Kind

_CODES = {
    Kind.QUOTA: """insufficient_quota credit_balance_exhausted usage_limit_reached enforced_spend_limit_reached
        billing_error billing_hard_limit_reached billing_not_active insufficient_balance payment_required
        exceeded_current_quota_error insufficient_user_quota""",
    Kind.RATE_LIMIT: """rate_limit_exceeded rate_limit_error rate_limited slow_down throttlingexception
        servicequotaexceededexception""",
    Kind.SERVER: """server_is_overloaded overloaded_error service_unavailable_error modelnotreadyexception
        modeltimeoutexception modelerrorexception modelstreamerrorexception""",
    Kind.AUTH: """invalid_api_key api_key_invalid authentication_error unauthenticated expiredtokenexception
        unrecognizedclientexception""",
    Kind.CONTEXT_OVERFLOW: """context_length_exceeded exceed_context_size_error request_too_large
        invalid_request_prompt_too_long context_window_exceeded""",
    Kind.CONTENT_FILTER: "content_filter contentfiltered moderation_blocked",
    Kind.NOT_FOUND: "model_not_found deploymentnotfound model_decommissioned model_not_available invalid_model",
    Kind.UNUSABLE: "tool_use_failed json_validate_failed output_parse_failed",
    Kind.INVALID_REQUEST: "previous_response_not_found invalid_encrypted_content",
}
CODES = {name: kind for kind, names in _CODES.items() for name in names.split()}


def _pattern(lines: str) -> re.Pattern[str]:
    return re.compile(re.sub(r"\n\s*", "", lines))


ACCOUNT_CODE = _pattern(
    r"""(spend|usage|budget|credit|billing)\w*_(limit_)?(exceeded|reached|exhausted)|arrear|insufficient_(credit|fund)
    |(account|organization|org|workspace|project|access)_(terminated|deactivated|suspended|disabled|restricted)
    |blocked_api_access"""
)
SAFETY_CODE = _pattern(
    r"""policy_?violation|(bio|cyber|safety|misalignment|content|abuse)_policy|data_?inspection_?failed
    |^(safety|content|prompt|output)_(block|violation)|sensitive_?content|guardrail_?(intervened|violation)"""
)

# All are matched in lower case, in this order.
WORDINGS = {
    Kind.QUOTA: _pattern(
        r"""credit balance is too low|key limit exceeded|requires more credits|used all available credits
        |(insufficient|not enough|out of|no remaining) (account )?(balance|credits?|funds)
        |(balance|credits?) (is |are |has been |have been )?(insufficient|exhausted|depleted|used up)
        |spend(ing)? (cap|limit|alert)|(budget|usage limit)s? (has been |is |was )?(exceeded|reached|exhausted)
        |(reached|exceeded|hit) (your|its|the) [\w ()-]{0,40}(usage|budget|billing|credit) (limit|cap)
        |\b(account|organi[sz]ation|workspace|subscription|team)\b.{0,60}(is|was|been) (\w+ )?
        (suspended|disabled|deactivated|terminated|banned|restricted|blocked|frozen|expired|in arrears|overdue)
        |billing (is |has been )?(not enabled|disabled|not active)|(余额|额度)(不足|已用尽|已用完)|欠费|已被封禁"""
    ),
    Kind.RATE_LIMIT: _pattern(r"too many tokens, please wait|rate limit (reached|exceeded)|tokens per min"),
    Kind.CONTEXT_OVERFLOW: _pattern(
        r"""maximum (context|prompt) length|maximum allowed input length|reduce the length of the (messages|prompt)
        |\b(prompt|input|context|conversation|messages)( tokens?)?( length| count| size)?( is| are| was)?
        [ ]too (long|large)
        |(exceed(s|ed|ing)?|(longer|greater|larger|more) than)
        [ ]((the|this|model's|model|available|max|maximum|allowed) )*
        ((context|prompt|input|sequence) (window|limit|size|length|token)|token limit|max_model_len|model length)
        |(prompt|input)( length| tokens| token count)?( \S+)?( tokens\))? exceeds? |input token count .{0,40}exceeds
        |context (size|length|window) (has been |is |was )?exceeded|context length of only
        |\d+ tokens,? which exceeds|tokens \+ .max_new_tokens. must be|inputs. must have less than \d+ tokens
        |too many (input|prompt) tokens|(上下文|输入|prompt ?)(长度)?(超过|超出|超长|过长)"""
    ),
    Kind.AUTH: _pattern(r"api key not valid|(incorrect|invalid) api key|api key (has )?expired"),
    Kind.CONTENT_FILTER: _pattern(
        r"""content (management|filtering) policy|(was|been) flagged|requires moderation|considered high risk
        |(by|of) our safety system|unsafe or sensitive content"""
    ),
    Kind.NOT_FOUND: _pattern(r"model identifier is invalid|with on-demand throughput isn.t supported"),
    Kind.UNUSABLE: _pattern(r"no endpoints found that"),
    Kind.INVALID_REQUEST: _pattern(
        r"""\b(item|response|file|conversation|container|thread|vector.store|skill|cached.?content)s?\b(?!.{0,400}model)
        (.{0,40}\w[-_]\w.{0,160}(not found|does not exist)| (not found|does not exist|has expired):? .{0,20}\w[-_/]\w)
        |no such (file|item|response|conversation|container) object"""
    ),
}
SPENT_QUOTA = _pattern(r"quota (is |has been |was )?(exceeded|exhausted|used up)|quota will reset|insufficient quota")
"""Under a 429 these words can also mean the quota for one minute."""
OVERSIZED = _pattern(r"request (is )?too large|or fewer max_tokens|reduce your message size")
"""This one request is over a limit of the account's, which others need not be."""
UNREADABLE_REQUEST = _pattern(
    r"input is not supported - hint|failed to parse tool call arguments|^\[json\.exception\.|jinja exception"
)
"""llama.cpp gives a 500 for these, though the request is the cause."""

PREFILL = _pattern(
    r"""prefill|last (role|message)|ending with a model turn|end with (a user|trailing white)|continue_final_message
    |used with prefix|prefix is only available"""
)
HISTORY = _pattern(
    r"""signature|encrypted.content|redacted_thinking|items? with id|required 'reasoning' item
    |support the reasoningcontent"""
)
SURROGATE = _pattern(r"(low|high|lone) surrogate|surrogates not allowed|surrogate u\+d")
BETA = _pattern(r"beta (flag|header)|anthropic.beta")
REASONING = _pattern(
    r"""(not|n't) support (\w+ )?(thinking|reasoning)\b
    |\b(thinking|reasoning)( mode)? is not (supported|enabled|available)
    |thinking.?(level|budget|config)\b.{0,30}(not supported|invalid|out of range)|only works in thinking mode"""
)
FORCED_TOOL = _pattern(r"tool.choice.{0,80}(not |un|in)(support|compatible)|(support|invalid).{0,30}tool.?choice")
NESTED_FIELDS = {
    "stop": _pattern(r"support the stopsequences field"),
    "temperature": _pattern(r"support the temperature field"),
    "top_p": _pattern(r"support the topp field|top_p. cannot both be specified"),
    "response_format": _pattern(
        r"""support the outputconfig|response.?json.?schema|with a response mime type|json mode is not enabled
        |schema produces a constraint that has too many states"""
    ),
    "schema": _pattern(r"json schema conversion failed|failed to parse grammar|go struct field toolfunction"),
    "strict": _pattern(r"support the \S*strict field"),
    "system": _pattern(r"n.t support system messages|developer instruction is not enabled"),
    "stream": _pattern(r"support tool use in streaming mode"),
}
"""How Gemini, Converse and local servers refuse a field, by the name that it has in other APIs."""
UNSUPPORTED = _pattern(r"unsupported|not support|unknown|unrecogni[sz]ed|extra.(forbidden|inputs)|deprecated")
