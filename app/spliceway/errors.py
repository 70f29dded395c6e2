class ConfigError(Exception):
    """Something that the operator must fix. Its text says what and how, and never holds a key."""
