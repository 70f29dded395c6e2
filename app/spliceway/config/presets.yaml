openai:
  base_url: https://api.openai.com/v1
  key_variables: [OPENAI_API_KEY]
anthropic:
  base_url: https://api.anthropic.com/v1
  api: anthropic
  key_variables: [ANTHROPIC_API_KEY]
google:
  base_url: https://generativelanguage.googleapis.com/v1beta/openai
  key_variables: [GEMINI_API_KEY, GOOGLE_API_KEY]
llama.cpp:
  base_url: http://127.0.0.1:8080/v1
  quirks: {prefill: true}
