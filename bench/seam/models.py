# /// script
# requires-python = ">=3.11"
# dependencies = ["gguf", "huggingface_hub", "ml_dtypes", "numpy", "safetensors"]
# ///
"""Fetch small chat models (SmolLM2 and SmolLM3, by Hugging Face, Apache-2.0) and write them as 8-bit GGUF files.

uv run bench/seam/models.py DIR SmolLM2-360M-Instruct ...
"""

import json
import sys
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401  (teaches numpy bfloat16)
import numpy as np
from huggingface_hub import snapshot_download
from safetensors.numpy import load_file

WORD_SPLITTERS = {"llama": "smollm", "smollm3": "smaug-bpe"}
"""llama.cpp's name for how each kind of model splits text, before it looks up tokens."""


def token_type(added: dict | None) -> gguf.TokenType:
    if not added:
        return gguf.TokenType.NORMAL
    return gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED


def interleave_rotary_halves(weight: np.ndarray, heads: int) -> np.ndarray:
    return weight.reshape(heads, 2, -1, weight.shape[1]).swapaxes(1, 2).reshape(weight.shape)


def convert(name: str, folder: Path) -> None:
    files = ["config.json", "tokenizer.json", "tokenizer_config.json", "chat_template.jinja", "model*.safetensors"]
    source = Path(snapshot_download(f"HuggingFaceTB/{name}", allow_patterns=files))
    config = json.loads((source / "config.json").read_text())
    tokenizer = json.loads((source / "tokenizer.json").read_text())
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}

    out = gguf.GGUFWriter(folder / f"{name}.gguf", config["model_type"])
    out.add_block_count(config["num_hidden_layers"])
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_head_count(heads["q_proj"])
    out.add_head_count_kv(heads["k_proj"])
    out.add_rope_freq_base(config["rope_theta"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])

    added = {token["content"]: token for token in tokenizer["added_tokens"]}
    ids = tokenizer["model"]["vocab"] | {text: token["id"] for text, token in added.items()}
    vocabulary = sorted(ids, key=ids.get)
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre(WORD_SPLITTERS[config["model_type"]])
    out.add_token_list(vocabulary)
    out.add_token_types([token_type(added.get(text)) for text in vocabulary])
    out.add_add_bos_token(False)
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(out)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for key, tensor in (each for file in sorted(source.glob("*.safetensors")) for each in load_file(file).items()):
        weight = tensor.astype(np.float32)
        if count := heads.get(key.split(".")[-2]):
            weight = interleave_rotary_halves(weight, count)
        kind = gguf.GGMLQuantizationType.Q8_0 if weight.ndim == 2 else gguf.GGMLQuantizationType.F32
        out.add_tensor(names.get_name(key, try_suffixes=[".weight"]), gguf.quantize(weight, kind), raw_dtype=kind)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()
    print(folder / f"{name}.gguf")


if __name__ == "__main__":
    target = Path(sys.argv[1])
    target.mkdir(parents=True, exist_ok=True)
    for model in sys.argv[2:]:
        convert(model, target)
