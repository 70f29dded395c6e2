provider:
  anthropic:
    models:
      claude-sonnet-5-6:
        fallback: [openai/gpt-6.2-sol]
alias:
  default: anthropic/claude-sonnet-5-6
