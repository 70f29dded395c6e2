# Why a key that nothing read is not carried over, with globs for such keys. The first match wins.

other files are not read. Copy their entries into this one, and import it again: [include]
values are not copied. Export them, or put them in a .env file beside the config: [environment_variables]
no deployment that is carried over uses it: [credential_values]
Google's default credentials are used. Set GOOGLE_APPLICATION_CREDENTIALS: [vertex_credentials, vertex_ai_credentials]
AWS's default credentials are used. Set AWS_PROFILE, or give the process a role: ["aws_*"]
replicas share health through SPLICEWAY_REDIS_URL: ["redis_*"]
there are no budgets or spend records: ["*budget*", "*spend*"]
there is no response cache: [cache, "cache_params", cache_responses, cache_kwargs, "caching*"]
there are no guardrails: ["*guardrail*", policies, policy_attachments]
there is no database, and so no virtual keys or admin UI. List keys under `clients`:
  ["database_*", "*_in_db", "ui_*", "*team*", access_groups]
there are no callbacks. See docs/observability.md for logs, metrics and traces: ["*callback*", "alert*", "langfuse*"]
logging is set by SPLICEWAY_LOG_LEVEL and SPLICEWAY_LOG_FORMAT: [set_verbose, json_logs, "*log_level", debug_level]
presets fit each request to its model, and `params.drop` leaves out more: [drop_params, modify_params]
there are no limits on rate or concurrency: ["*parallel_requests", "*rpm*", "*tpm*"]
health is learnt from real requests: ["*health_check*"]
retries and cooldowns have one setting for all errors: ["*retry_policy", allowed_fails_policy]
a chain is followed to its end: [max_fallbacks]
it is carried over only from litellm_settings and router_settings: ["*fallbacks"]
it is not a field of this model's own API. Put that API's form of it under `params.set`:
  [thinking, reasoning_effort, extra_body, response_format, stop, seed, "*_penalty", safety_settings]
Spliceway has no such setting here: ["*"]
