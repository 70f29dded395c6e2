# Check it:  spliceway check --config config.example.yaml     (add --live to try every target)
# Serve it:  spliceway serve --config config.example.yaml
# Every key is described in docs/configuration.md. `spliceway schema` prints a JSON Schema for editors.

provider:
  # A preset's name brings its URL, API, key variable (here ANTHROPIC_API_KEY) and quirks.
  anthropic:
    models:
      claude-sonnet-5-6:
        # A preset that a chain names needs no entry. These read OPENAI_API_KEY and GEMINI_API_KEY.
        fallback: [openai/gpt-6.2-sol, google/gemini-3.8-flash]

  # Any other server. Clients ask for local/<model>, whether or not the model is listed.
  local:
    preset: llama.cpp                     # optional; any of its fields can be overridden
    base_url: http://127.0.0.1:8081/v1
    api: chat                             # chat, responses, anthropic, gemini or converse
    # api_key: ${LOCAL_KEY}               # or ${file:/run/secrets/local}; a list is a pool of keys
    # headers: {x-team: search}
    timeout: {first_token: 300}           # a provider or a model can override any setting below

# Names that clients can ask for.
alias:
  default: anthropic/claude-sonnet-5-6

# The defaults. Times are in seconds.
retry:
  max_retries: 2                          # for each target
# timeout: {connect: 5, first_token: 120, idle: 90, response: 240}

# These refusals by the requested model end a request, unless they are listed here:
# auth, context_overflow, content_filter
fallback_on: []

# Off unless set:
# hedge_after: 4                          # no output by then? Start the next target too
# min_speed: {tokens_per_second: 3}       # splice a stream that slows to a drip
# stream_tool_calls: true                 # send tool calls live; a cut inside one is then an error
