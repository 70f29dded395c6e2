# LiteLLM's provider prefixes, as of its version 1.114.3. vendors.py says what the keys mean.

openai:
  preset: openai
  keys: [OPENAI_API_KEY]
  any_host: true
  bare: ["gpt-*", "o[1-9]*", "chatgpt-*", "codex-*", "ft:gpt-*", "text-embedding-3-*", "text-embedding-ada-*",
    "whisper-*", "tts-*", "dall-e-*", "omni-moderation-*"]
  routes: {responses: responses}
anthropic: {preset: anthropic, keys: [ANTHROPIC_API_KEY], suffix: /v1, bare: ["claude-*"]}
gemini: {preset: google, keys: [GEMINI_API_KEY, GOOGLE_API_KEY, PALM_API_KEY]}
openrouter: {preset: openrouter, keys: [OPENROUTER_API_KEY]}
groq: {preset: groq, keys: [GROQ_API_KEY]}
mistral: {preset: mistral, keys: [MISTRAL_API_KEY], suffix: /v1}
deepseek: {preset: deepseek, keys: [DEEPSEEK_API_KEY]}
xai: {preset: xai, keys: [XAI_API_KEY]}
together_ai: {preset: together, keys: [TOGETHER_API_KEY, TOGETHER_AI_API_KEY, TOGETHERAI_API_KEY, TOGETHER_AI_TOKEN]}
fireworks_ai:
  preset: fireworks
  keys: [FIREWORKS_API_KEY, FIREWORKS_AI_API_KEY, FIREWORKSAI_API_KEY, FIREWORKS_AI_TOKEN]
  id_prefix: accounts/fireworks/models/
cerebras: {preset: cerebras, keys: [CEREBRAS_API_KEY]}
perplexity: {preset: perplexity, keys: [PERPLEXITYAI_API_KEY, PERPLEXITY_API_KEY]}
moonshot: {preset: moonshot, keys: [MOONSHOT_API_KEY]}
zai: {preset: zai, keys: [ZAI_API_KEY]}
huggingface: {preset: huggingface, keys: [HF_TOKEN, HUGGINGFACE_API_KEY], suffix: /v1, names_host: true}

# The clouds.
azure:
  preset: azure
  cloud: azure
  keys: [AZURE_API_KEY, AZURE_OPENAI_API_KEY]
  url: ${AZURE_API_BASE}
  routes: {responses: responses, o_series: null, gpt5_series: null}
azure_ai: {preset: azure, cloud: foundry, keys: [AZURE_AI_API_KEY], url: "${AZURE_AI_API_BASE}"}
bedrock: &bedrock
  preset: bedrock
  cloud: aws
  bare: ["anthropic.*", "amazon.*", "meta.llama*", "us.*", "eu.*", "apac.*", "global.*"]
  routes: {converse: converse, converse_like: converse, invoke: null}
bedrock_converse: *bedrock
vertex_ai: &vertex {preset: vertex, cloud: gcp, bare: ["gemini-*"], routes: {gemini: null}}
vertex_ai_beta: *vertex

# Servers of your own.
ollama: &ollama
  preset: ollama
  keys: [OLLAMA_API_KEY]
  needs_key: false
  url: ${OLLAMA_API_BASE:-http://localhost:11434}
  suffix: /v1
ollama_chat: *ollama
hosted_vllm: {preset: vllm, keys: [HOSTED_VLLM_API_KEY], needs_key: false, url: "${HOSTED_VLLM_API_BASE}"}
lm_studio: {preset: lmstudio, keys: [LM_STUDIO_API_KEY], needs_key: false, url: "${LM_STUDIO_API_BASE}"}
llamafile:
  preset: llama.cpp
  keys: [LLAMAFILE_API_KEY]
  needs_key: false
  url: ${LLAMAFILE_API_BASE:-http://127.0.0.1:8080/v1}

# Compatible with OpenAI, with no preset. A prefix that is not listed needs an `api_base`.
custom_openai: {keys: [OPENAI_API_KEY]}
openai_like: {keys: [OPENAI_LIKE_API_KEY], needs_key: false, url: "${OPENAI_LIKE_API_BASE}"}
litellm_proxy: {keys: [LITELLM_PROXY_API_KEY], needs_key: false, url: "${LITELLM_PROXY_API_BASE}"}
codestral: {keys: [CODESTRAL_API_KEY], url: "https://codestral.mistral.ai/v1"}
deepinfra: {keys: [DEEPINFRA_API_KEY], url: "https://api.deepinfra.com/v1/openai"}
meta_llama: {keys: [LLAMA_API_KEY], url: "https://api.llama.com/compat/v1"}
nebius: {keys: [NEBIUS_API_KEY], url: "https://api.studio.nebius.ai/v1"}
novita: {keys: [NOVITA_API_KEY], url: "https://api.novita.ai/v3/openai"}
nvidia_nim: {keys: [NVIDIA_NIM_API_KEY], url: "https://integrate.api.nvidia.com/v1"}
sambanova: {keys: [SAMBANOVA_API_KEY], url: "https://api.sambanova.ai/v1"}
