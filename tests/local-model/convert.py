"""Turns a SmolLM2 checkpoint into an 8-bit GGUF file. llama.cpp's own converter would need torch.

Usage: convert.py CHECKPOINT_FOLDER OUTPUT_FILE
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

Json = dict[str, Any]
Weights = NDArray[np.float32]


def read_weights(path: Path) -> Iterator[tuple[str, Weights]]:
    """A safetensors file is the length of a JSON index, the index, then the data."""
    with path.open("rb") as file:
        index: Json = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        data_start = file.tell()
        index.pop("__metadata__", None)
        for name, entry in index.items():
            if entry["dtype"] != "BF16":
                sys.exit(f"{name} is {entry['dtype']}, and only BF16 is handled")
            first, last = entry["data_offsets"]
            file.seek(data_start + first)
            # numpy has no bfloat16, which is the upper half of a float32.
            halves = np.frombuffer(file.read(last - first), dtype="<u2")
            yield name, np.left_shift(halves, 16, dtype=np.uint32).view(np.float32).reshape(entry["shape"])


def pair_rotary_rows(weights: Weights, heads: int) -> Weights:
    """The checkpoint rotates row i of a head with row i + half; llama.cpp rotates neighbours."""
    rows_by_half = np.arange(len(weights)).reshape(heads, 2, -1)
    return weights[rows_by_half.transpose(0, 2, 1).ravel()]


def describe_network(output: gguf.GGUFWriter, config: Json) -> None:
    for setting, add in {
        "hidden_size": output.add_embedding_length,
        "intermediate_size": output.add_feed_forward_length,
        "max_position_embeddings": output.add_context_length,
        "num_attention_heads": output.add_head_count,
        "num_hidden_layers": output.add_block_count,
        "num_key_value_heads": output.add_head_count_kv,
        "rms_norm_eps": output.add_layer_norm_rms_eps,
        "rope_theta": output.add_rope_freq_base,
        "bos_token_id": output.add_bos_token_id,
        "eos_token_id": output.add_eos_token_id,
    }.items():
        add(config[setting])
    output.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def describe_tokenizer(output: gguf.GGUFWriter, tokenizer: Json) -> None:
    by_id = {number: text for text, number in tokenizer["model"]["vocab"].items()}
    kinds = [gguf.TokenType.NORMAL] * len(by_id)
    for token in tokenizer["added_tokens"]:
        if token["special"]:
            kinds[token["id"]] = gguf.TokenType.CONTROL
    merges = tokenizer["model"]["merges"]
    output.add_tokenizer_model("gpt2")
    output.add_tokenizer_pre("smollm")
    output.add_add_bos_token(False)
    output.add_token_list([by_id[number] for number in range(len(by_id))])
    output.add_token_types(kinds)
    output.add_token_merges([" ".join(merge) if isinstance(merge, list) else merge for merge in merges])


def convert(checkpoint: Path, target: Path) -> None:
    config: Json = json.loads((checkpoint / "config.json").read_bytes())
    output = gguf.GGUFWriter(target, "llama")
    describe_network(output, config)
    describe_tokenizer(output, json.loads((checkpoint / "tokenizer.json").read_bytes()))

    gguf_names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotated = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, weights in read_weights(checkpoint / "model.safetensors"):
        layer = name.split(".")[-2]
        if layer in rotated:
            weights = pair_rotary_rows(weights, rotated[layer])
        kind = gguf.GGMLQuantizationType.Q8_0 if weights.ndim > 1 else gguf.GGMLQuantizationType.F32
        gguf_name = gguf_names.get_name(name, try_suffixes=[".weight"])
        output.add_tensor(gguf_name, gguf.quantize(weights, kind), raw_dtype=kind)

    output.write_header_to_file()
    output.write_kv_data_to_file()
    output.write_tensors_to_file()
    output.close()


if __name__ == "__main__":
    convert(Path(sys.argv[1]), Path(sys.argv[2]))
