"""Bedrock has one API for all its models, but each family takes a different part of it."""

from spliceway.dialects.draft import Draft


def is_claude(draft: Draft) -> bool:
    """An ARN does not name its model, so the quirk `thinking`, which only Claude has, says so too."""
    return "claude" in draft.target.model or draft.quirks.thinking is not None


def is_nova(draft: Draft) -> bool:
    return "amazon.nova" in draft.target.model


def is_gpt_oss(draft: Draft) -> bool:
    return "openai.gpt-oss" in draft.target.model


def takes_cache_points(draft: Draft) -> bool:
    """Other models refuse one as if access were denied."""
    return (is_claude(draft) or is_nova(draft) or draft.quirks.cache_marks) and "cache_control" not in draft.without


def wants_results_alone(draft: Draft) -> bool:
    """Whether a turn that holds tool results may hold nothing else."""
    return "meta.llama" in draft.target.model or "mistral." in draft.target.model
