# Vendors as data. quirks.py says what each quirk means, and docs/presets.md how each fact was checked.
# Under `models`, every glob that matches applies, in order. The broadest globs describe a family's newest
# models, so that an id which is not listed yet is treated like them.
# `refuses`, `sampling`, `max_output` and their like also edit a client's own request, so they need evidence.

openai:
  base_url: https://api.openai.com/v1
  key_variables: [OPENAI_API_KEY]
  hosts: ["*.api.openai.com"]
  names: ["gpt-*", "o[1-9]*", "chatgpt-*", "codex-*", "text-embedding-*", "omni-moderation-*", "whisper-*", "tts-*"]
  priced_as: openai
  logins:
    apis: [chat, responses]
    url_variables: [OPENAI_BASE_URL, OPENAI_API_BASE]
    placeholder_variable: OPENAI_API_KEY
    elsewhere: {chatgpt-account-id: "https://chatgpt.com/backend-api/codex"}
  quirks: &openai
    speaks: [chat, responses]
    native_tools: true
    web_search: [responses]
    late_system: true
    limit_name: max_completion_tokens
    tool_ids: short
    reasoning_history: strip
    all_required: true
    takes: [audio, modalities, prediction, store, metadata, moderation, service_tier, verbosity, user, functions,
      function_call, web_search_options, safety_identifier, prompt_cache_key, prompt_cache_options,
      prompt_cache_retention, max_tool_calls, context_management, client_metadata, stream_options]
  models: &openai-models
    "gpt-[34]*":
      limit_name: null
      efforts: []
      takes: [audio, modalities, prediction, store, metadata, service_tier, user, functions, function_call,
        web_search_options, safety_identifier, prompt_cache_key, max_tool_calls, stream_options]
    "gpt-4o*": {max_output: 16384}
    "gpt-4.1*": {max_output: 32768}
    "o[1-9]*": {reasons: true, sampling: never, efforts: [low, medium, high], max_output: 100000, refuses: [stop]}
    "o3-mini*": {refuses: [], web_search: []}
    "gpt-5*": {sampling: without_reasoning, max_output: 128000}
    "gpt-5": &gpt-5 {reasons: true, efforts: [minimal, low, medium, high], refuses: [stop]}
    "gpt-5-*": *gpt-5
    "gpt-5.1*": {efforts: [none, low, medium, high]}
    "gpt-5.[12]*": {refuses: [stop]}
    "gpt-5.[2-9]*": &up-to-xhigh {efforts: [none, low, medium, high, xhigh]}
    "gpt-5.[4-9]*": {chat_tools: without_reasoning}
    "gpt-5.[5-9]*": {reasons: true}
    "gpt-5.5*": {chat_tools: without_effort}
    "gpt-5.[6-9]*": &may-skip-reasoning {efforts: [none, low, medium, high, xhigh, max]}
    "gpt-[6-9]*": &gpt-6
      {reasons: true, sampling: without_reasoning, chat_tools: without_reasoning,
       efforts: [low, medium, high, xhigh, max], refuses: [stop, prompt_cache_retention]}
    "gpt-6-sol*": *may-skip-reasoning
    "gpt-6-luna*": *may-skip-reasoning
    "gpt-6.1-terra*": *may-skip-reasoning
    "gpt-5-chat*": {reasons: false, efforts: [], refuses: [], max_output: 16384}
    "gpt-5.[1-3]-chat*": {reasons: true, efforts: [medium]}
    "*-codex*": &responses-only {speaks: [responses], reasons: true}
    "gpt-5.2-codex*": {efforts: [low, medium, high, xhigh]}
    "gpt-5.3-codex*": {reasons: false}
    "gpt-*-pro*": *responses-only
    "gpt-5-pro*": {efforts: [high], max_output: 272000}
    "gpt-5.[2-5]-pro*": {efforts: [medium, high, xhigh]}
    "o[1-9]-pro*": *responses-only
    "gpt-3*": &no-search {web_search: []}
    "gpt-4": *no-search
    "gpt-4-*": *no-search
    "gpt-4.1-nano*": *no-search
    "o1*": *no-search
    "*-audio*": *no-search
    "gpt-oss*": {web_search: [], late_system: false}
    "*-search-*": {speaks: [chat], web_search: [chat], sampling: never, efforts: []}

anthropic:
  base_url: https://api.anthropic.com/v1
  api: anthropic
  key_variables: [ANTHROPIC_API_KEY]
  names: ["claude-*"]
  priced_as: anthropic
  logins:
    apis: [anthropic]
    url_variables: [ANTHROPIC_BASE_URL]
    url_suffix: /v1
    placeholder_variable: ANTHROPIC_AUTH_TOKEN
    prefix: sk-ant-
  quirks:
    native_tools: true
    web_search: [anthropic]
    takes: [cache_control, context_management, service_tier, mcp_servers, inference_geo]
  models: &claude-models
    "*claude-*":
      {family: claude, auto_cache: true, reasons: true, thinking: [adaptive], sampling: never,
       forced_tool: never, efforts: [low, medium, high, xhigh, max]}
    "*claude-*-5-[1-6]*": {max_output: 128000}
    "*claude-*-[5-9]*": {late_system: true}
    # Sonnet 5 and 5.5 accept a late system message, but do not follow it.
    "*claude-sonnet-5-5*": {thinking: [adaptive, between_tools], late_system: false}
    "*claude-haiku-5-5*": &claude-5 {thinking: [adaptive, disabled], forced_tool: always, max_output: 128000}
    "*claude-opus-5": *claude-5
    "*claude-sonnet-5": {<<: *claude-5, late_system: false}
    "*claude-fable-5": &always-thinks {forced_tool: always, max_output: 128000}
    "*claude-mythos-5": *always-thinks
    "*claude-*-4-*":
      {reasons: false, thinking: [enabled, disabled], sampling: without_reasoning, forced_tool: always,
       efforts: [], prefill: true, max_output: 64000, late_system: false}
    "*claude-*-4-[02]*": {lacks: [schema]}
    "*claude-opus-4-[012]*": {max_output: 32000}
    "*claude-opus-4-5*": {efforts: [low, medium, high]}
    "*claude-*-4-6*":
      {thinking: [adaptive, enabled, disabled], efforts: [low, medium, high, max], prefill: false,
       max_output: 128000}
    "*claude-*-4-[7-9]*":
      {thinking: [adaptive, disabled], efforts: [low, medium, high, xhigh, max], sampling: never, prefill: false,
       max_output: 128000}
    "*claude-opus-4-8*": {late_system: true}
    "*claude-3*":
      {reasons: false, thinking: [], sampling: always, forced_tool: always, efforts: [], prefill: true,
       lacks: [schema], max_output: 8192, late_system: false}
    "*claude-3-7*": {thinking: [enabled, disabled], sampling: without_reasoning, max_output: 64000}
    "*claude-3-haiku*": {max_output: 4096}

google:
  base_url: https://generativelanguage.googleapis.com/v1beta
  api: gemini
  key_variables: [GEMINI_API_KEY, GOOGLE_API_KEY]
  names: ["gemini-*", "gemma-*"]
  priced_as: google
  quirks:
    openai_path: /openai
    <<: &gemini
      web_search: [gemini]
      thought_signatures: true
      tool_result_names: true
      ends_with_user: true
      efforts: [low, medium, high]
    developer_role: false
    reasoning_history: strip
    takes: [extra_body, modalities, audio]
    refuses: [store, metadata, seed, frequency_penalty, logit_bias, logprobs, top_logprobs]
    refuses_in_messages: &echoed [refusal, annotations, audio, parsed, reasoning_details]
    file_part: image_url
  models: &gemini-models
    "*gemini-[23]*": {max_output: 65536}
    "*gemini-3-pro*": {efforts: [low, high]}
    "*gemini-3-flash*": {efforts: [minimal, low, medium, high]}
    "*gemini-2.5-flash*": {efforts: [none, low, medium, high]}
    "*gemini-2.0*": {efforts: [], max_output: 8192}
    "*gemma*": {efforts: [], web_search: []}

azure:
  key_variables: [AZURE_OPENAI_API_KEY]
  priced_as: azure
  hosts: ["*.openai.azure.com", "*.cognitiveservices.azure.com", "*.services.ai.azure.com"]
  cloud:
    paths: {chat: /openai/v1, responses: /openai/v1, anthropic: /anthropic/v1}
  quirks: {<<: *openai, auth_header: api-key}
  models:
    <<: [*claude-models, *openai-models]
    "*claude*":
      {speaks: [anthropic], messages_path: ../../anthropic/v1/messages, auth_header: x-api-key, web_search: [anthropic],
       takes: [cache_control, context_management]}

vertex:
  priced_as: google
  hosts: ["*aiplatform.googleapis.com", "aiplatform.*.rep.googleapis.com"]
  cloud:
    auth: gcp
    api: gemini
    region: global
    region_variables: [GOOGLE_CLOUD_LOCATION]
    project_variables: [GOOGLE_CLOUD_PROJECT]
    hosts:
      global: https://aiplatform.googleapis.com
      us: https://aiplatform.us.rep.googleapis.com
      eu: https://aiplatform.eu.rep.googleapis.com
      "*": https://{region}-aiplatform.googleapis.com
    paths:
      gemini: /v1beta1/projects/{project}/locations/{region}/publishers/google
      anthropic: /v1/projects/{project}/locations/{region}/publishers/anthropic
      chat: /v1/projects/{project}/locations/{region}/endpoints/openapi
  quirks: {auth_header: authorization, developer_role: false, reasoning_history: strip}
  models:
    <<: [*gemini-models, *claude-models, {"*gemini-*": *gemini}]
    "claude*":
      {speaks: [anthropic], model_in_url: true, web_search: [anthropic], takes: [cache_control, context_management]}
    # Other makers' models, and Gemini through the compatible endpoint.
    "*/*": {speaks: [chat]}

bedrock:
  key_variables: [AWS_BEARER_TOKEN_BEDROCK]
  priced_as: aws
  hosts: ["bedrock-runtime.*.amazonaws.com", "bedrock-mantle.*.api.aws"]
  cloud:
    auth: aws
    api: converse
    region_variables: [AWS_REGION, AWS_DEFAULT_REGION]
    hosts: {"*": "https://bedrock-runtime.{region}.amazonaws.com"}
    paths: {converse: "", chat: /openai/v1, responses: /openai/v1, anthropic: /anthropic/v1}
  quirks: {developer_role: false, reasoning_history: strip, efforts: [low, medium, high]}
  models:
    <<: *claude-models
    "*anthropic.*":
      {speaks: [anthropic], messages_path: ../../anthropic/v1/messages, auth_header: x-api-key}
    "*openai.*": {developer_role: true}
    "*openai.gpt-[5-9]*": {speaks: [chat, responses], limit_name: max_completion_tokens, late_system: true}
    "*openai.gpt-5*":
      {<<: *up-to-xhigh, sampling: without_reasoning, chat_tools: without_reasoning, max_output: 128000}
    "*openai.gpt-5.[45]*": {speaks: [responses]}
    "*openai.gpt-5.[5-9]*": {reasons: true}
    "*openai.gpt-5.[6-9]*": *may-skip-reasoning
    "*openai.gpt-[6-9]*": *gpt-6
    "*openai.gpt-6-sol*": *may-skip-reasoning
    "*openai.gpt-6-luna*": *may-skip-reasoning
    "*openai.gpt-6.1-terra*": *may-skip-reasoning

openrouter:
  base_url: https://openrouter.ai/api/v1
  key_variables: [OPENROUTER_API_KEY]
  priced_as: openrouter
  quirks:
    takes: [top_k, min_p, repetition_penalty, reasoning, verbosity, modalities, audio, prediction,
      web_search_options, user]
  models:
    "*claude*": &cache-marks {cache_marks: true}
    "google/gemini*": *cache-marks
    "openai/gpt-5.[6-9]*": *cache-marks
    "openai/gpt-[6-9]*": *cache-marks
    # On other routes a late system message is moved to the top, ignored or lost.
    "openai/*": {late_system: true}
    "openai/gpt-oss*": {late_system: false}
    "anthropic/claude-*-[5-9]*": {late_system: true}
    "anthropic/claude-*-4*": {late_system: false}
    "anthropic/claude-opus-4.8*": {late_system: true}
    "anthropic/claude-sonnet-5*": {late_system: false}
    "anthropic/claude-sonnet-5.[6-9]*": {late_system: true}
    # These search by themselves. Others need OpenRouter's own tool or plugin.
    "*:online": &searches {web_search: [chat]}
    "perplexity/*": *searches
    "openai/*-search-*": *searches

groq:
  base_url: https://api.groq.com/openai/v1
  key_variables: [GROQ_API_KEY]
  priced_as: groq
  quirks:
    sends_usage: true
    reasoning_history: strip
    all_required: true
    efforts: []
    refuses: [n, logprobs, top_logprobs, logit_bias]
    refuses_in_messages: *echoed
    lacks: [files, audio]
  models:
    "*gpt-oss*": {efforts: [low, medium, high], max_output: 65536, lacks: [images, files, audio]}
    "llama-3.3-70b*": {max_output: 32768, lacks: [images, files, audio, schema]}
    "llama-3.1-8b*": {lacks: [images, files, audio, schema]}
    "qwen/qwen3*": {efforts: [none]}
    "qwen/qwen3.[89]*": {efforts: [none, low, medium, high]}

mistral:
  base_url: https://api.mistral.ai/v1
  key_variables: [MISTRAL_API_KEY]
  names: ["mistral-*", "magistral-*", "ministral-*", "codestral-*", "devstral-*"]
  priced_as: mistral
  hosts: [api.eu.mistral.ai, api.us.mistral.ai]
  quirks:
    prefill: true
    prefill_flag: prefix
    prefill_echoed: true
    ends_with_user: true
    limit_name: max_tokens
    developer_role: false
    reasoning_history: strip
    tool_ids: nine
    strict_order: true
    efforts: []
    takes: [prediction, prompt_cache_key, top_k, repetition_penalty]
    refuses: [stream_options, user, seed, store, logit_bias]
    refuses_in_messages: [name, refusal, annotations, audio, parsed, function_call, reasoning, reasoning_details]
    file_part: document_url
  models:
    "mistral-small-latest": &on-or-off {efforts: [none, high]}
    "mistral-small-2[6-9]*": *on-or-off
    "mistral-medium": *on-or-off
    "mistral-medium-latest": *on-or-off
    "mistral-medium-2[6-9]*": *on-or-off
    "mistral-medium-3*": *on-or-off
    "magistral-*-latest": *on-or-off
    "mistral-large-4*": {efforts: [low, medium, high]}
    "*glm-*": {efforts: [low, high, max]}
    "deepseek-v4*": {efforts: [none, low, high, xhigh, max]}
    "codestral-*": &no-images {lacks: [images]}
    "mistral-code-*": *no-images
    "voxtral-*": *no-images

deepseek:
  base_url: https://api.deepseek.com
  key_variables: [DEEPSEEK_API_KEY]
  names: ["deepseek-*"]
  priced_as: deepseek
  quirks:
    prefill: true
    prefill_flag: prefix
    prefill_path: /beta/chat/completions
    prefill_tools: false
    ends_with_user: true
    limit_name: max_tokens
    developer_role: false
    reasons: true
    reasoning_history: require
    no_reasoning: {thinking: {type: disabled}}
    forced_tool: without_reasoning
    efforts: [low, high, max]
    takes: [thinking]
    refuses: [n]
    lacks: [images, files, audio, schema]
  models:
    "*vision*": {lacks: [files, audio, schema]}

xai:
  base_url: https://api.x.ai/v1
  key_variables: [XAI_API_KEY]
  names: ["grok-*"]
  priced_as: x-ai
  quirks: {efforts: [], web_search: [responses], refuses: [stop], lacks: [files, audio]}
  models:
    "grok-[4-9]*": {refuses: [stop, frequency_penalty, presence_penalty]}
    "*non-reasoning*": {refuses: [stop]}
    "grok-4.20*non-reasoning*": {refuses: []}
    "grok-[5-9]*": &grok-efforts {efforts: [low, medium, high, xhigh]}
    "grok-4.[6-9]*": *grok-efforts
    "grok-4.5*": {efforts: [low, medium, high]}
    "grok-4.3*": {efforts: [none, low, medium, high]}
    "grok-3-mini*": {efforts: [low, high], web_search: []}

together:
  base_url: https://api.together.ai/v1
  key_variables: [TOGETHER_API_KEY]
  priced_as: together
  hosts: [api.together.xyz]
  quirks:
    limit_name: max_tokens
    developer_role: false
    efforts: [low, medium, high]
    takes: [top_k, min_p, repetition_penalty, chat_template_kwargs]
    lacks: [files]

fireworks:
  base_url: https://api.fireworks.ai/inference/v1
  key_variables: [FIREWORKS_API_KEY]
  priced_as: fireworks
  quirks:
    developer_role: false
    efforts: [none, low, medium, high]
    takes: [top_k, min_p, repetition_penalty, prediction, prompt_cache_key]
    lacks: [files]

cerebras:
  base_url: https://api.cerebras.ai/v1
  key_variables: [CEREBRAS_API_KEY]
  priced_as: cerebras
  quirks:
    developer_role: false
    reasoning_history: strip
    efforts: []
    takes: [prediction, prompt_cache_key]
    refuses_in_messages: *echoed
    lacks: [files, audio]
  models:
    "*gpt-oss*": {developer_role: true, efforts: [low, medium, high], lacks: [images, files, audio]}
    "qwen-3.[89]*": {efforts: [none, low, medium, high]}
    "zai-glm-4.7*": {efforts: [none]}
    "zai-glm-5.[3-9]*": {efforts: [low, high, max]}
    "kimi-k[3-9]*": {efforts: [low, high, max]}

perplexity:
  base_url: https://api.perplexity.ai/v1
  key_variables: [PERPLEXITY_API_KEY]
  names: ["sonar*"]
  priced_as: perplexity
  quirks:
    speaks: [responses]
    web_search: [responses]
    efforts: [none, minimal, low, medium, high, xhigh]
    takes: [prompt_cache_key]
    # Its SDKs send a schema as `response_format`, which Responses does not have.
    lacks: [files, audio, schema]
  models:
    # The ids of the retired chat endpoint. The Agent API's is `perplexity/sonar`.
    "sonar*":
      {speaks: [chat], web_search: [chat], limit_name: max_tokens, efforts: [], takes: [top_k, web_search_options],
       lacks: [audio]}

moonshot:
  base_url: https://api.moonshot.ai/v1
  key_variables: [MOONSHOT_API_KEY, MOONSHOTAI_API_KEY]
  names: ["kimi-*", "moonshot-*"]
  priced_as: moonshotai
  hosts: [api.moonshot.cn]
  quirks:
    developer_role: false
    efforts: []
    takes: [prediction, prompt_cache_key, safety_identifier]
    lacks: [files, audio]
  models:
    "kimi-k[3-9]*": {reasons: true, sampling: never, reasoning_history: require, efforts: [low, high, max]}
    "kimi-k2.[5-9]*": {reasons: true, sampling: never, reasoning_history: require}
    "kimi-k2.[56]*": {no_reasoning: {thinking: {type: disabled}}}
    "kimi-k2.6*": {forced_tool: without_reasoning}
    "kimi-k2.7*": {forced_tool: never}
    "moonshot-v1*": {lacks: [images, files, audio]}
    "moonshot-v1*vision*": {lacks: [files, audio]}

zai:
  base_url: https://api.z.ai/api/paas/v4
  key_variables: [ZAI_API_KEY]
  names: ["glm-*"]
  priced_as: zai
  hosts: [open.bigmodel.cn]
  quirks:
    limit_name: max_tokens
    developer_role: false
    forced_tool: never
    efforts: [low, high, max]
    takes: [thinking]
    lacks: [files, audio, schema]
  models:
    "glm-4*": &glm-switch {efforts: [], no_reasoning: {thinking: {type: disabled}}}
    "glm-5[-v]*": *glm-switch
    "glm-5.1*": *glm-switch
    "glm-5.2*": {<<: *glm-switch, efforts: [low, medium, high]}
    "glm-4.[5-7]": &glm-text {lacks: [images, files, audio, schema]}
    "glm-4.[5-7]-*": *glm-text
    "glm-5": {<<: [*glm-switch, *glm-text]}
    "glm-5.[1-3]": *glm-text

huggingface:
  base_url: https://router.huggingface.co/v1
  key_variables: [HF_TOKEN, HUGGINGFACE_API_KEY]
  quirks: {lacks: [files, audio]}

ollama:
  base_url: http://127.0.0.1:11434/v1
  quirks:
    limit_name: max_tokens
    developer_role: false
    native_tools: false
    forced_tool: never
    drops_input: true
    hides_length: true
    efforts: [none, low, medium, high]
    refuses: [n, logit_bias]
    lacks: [files]

vllm:
  base_url: http://127.0.0.1:8000/v1
  quirks:
    prefill: true
    prefill_fields: {continue_final_message: true, add_generation_prompt: false}
    no_reasoning: {chat_template_kwargs: {enable_thinking: false}}
    developer_role: false
    efforts: [low, medium, high]
    takes: [top_k, min_p, repetition_penalty, chat_template_kwargs, structured_outputs]
    lacks: [files]

llama.cpp:
  base_url: http://127.0.0.1:8080/v1
  quirks:
    prefill: true
    no_reasoning: {chat_template_kwargs: {enable_thinking: false}}
    hides_length: true
    native_tools: false
    developer_role: false
    takes: [top_k, min_p, chat_template_kwargs, grammar, json_schema]
    lacks: [files]

sglang:
  base_url: http://127.0.0.1:30000/v1
  quirks:
    prefill: true
    prefill_fields: {continue_final_message: true}
    # Chat templates differ in which of the two they read.
    no_reasoning: {chat_template_kwargs: {enable_thinking: false, thinking: false}}
    developer_role: false
    takes: [top_k, min_p, repetition_penalty, chat_template_kwargs]
    lacks: [files]
  models:
    "*gpt-oss*": {efforts: [low, medium, high]}

lmstudio:
  base_url: http://127.0.0.1:1234/v1
  quirks:
    takes: [top_k, repeat_penalty]
    lacks: [files, audio]
