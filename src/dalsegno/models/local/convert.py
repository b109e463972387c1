"""Download a SmolLM2 model and convert it for CTranslate2, without torch. Run with REPOSITORY and FOLDER."""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import Activation, TransformerDecoderModelSpec
from filelock import FileLock
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray


class Checkpoint:
    """A published model: its configuration, its tokenizer and its bfloat16 tensors."""

    def __init__(self, repository: str) -> None:
        self.config = json.loads(Path(hf_hub_download(repository, "config.json")).read_bytes())
        self.tokenizer = Path(hf_hub_download(repository, "tokenizer.json"))
        # A safetensors file is the length of an index, that index in JSON, and the tensors' bytes.
        content = np.memmap(hf_hub_download(repository, "model.safetensors"), mode="r")
        index_end = 8 + int.from_bytes(content[:8].tobytes(), "little")
        self._index = json.loads(content[8:index_end].tobytes())
        self._data = content[index_end:]

    def weight(self, layer: str) -> NDArray[np.float32]:
        entry = self._index[f"model.{layer}.weight"]
        upper_halves = self._data[slice(*entry["data_offsets"])].view("<u2")
        bits: NDArray[np.uint32] = np.left_shift(upper_halves, 16, dtype=np.uint32)
        return bits.reshape(entry["shape"]).view(np.float32)

    def vocabulary(self) -> list[str]:
        ids = json.loads(self.tokenizer.read_bytes())["model"]["vocab"]
        return sorted(ids, key=ids.__getitem__)


def _quantize(target: Any, *weights: NDArray[np.float32]) -> None:
    """Give a layer its weights as int8, scaled row by row. Doing so for each in turn keeps memory low."""
    rows = np.vstack(weights)
    peaks = np.abs(rows).max(axis=1)
    target.weight_scale = np.divide(127, peaks, out=np.ones_like(peaks), where=peaks > 0)
    target.weight = (rows * target.weight_scale[:, np.newaxis]).round().astype(np.int8)


def _specification(checkpoint: Checkpoint) -> Any:
    config, weight = checkpoint.config, checkpoint.weight
    spec = TransformerDecoderModelSpec.from_config(
        num_layers=config["num_hidden_layers"],
        num_heads=config["num_attention_heads"],
        num_heads_kv=config["num_key_value_heads"],
        activation=Activation.SWISH,
        ffn_glu=True,
        rms_norm=True,
        rotary_dim=0,
        rotary_interleave=False,
        rotary_base=config["rope_theta"],
    )
    spec.register_vocabulary(checkpoint.vocabulary())
    spec.config.layer_norm_epsilon = config["rms_norm_eps"]
    spec.config.unk_token = "<|endoftext|>"
    spec.config.bos_token = "<|im_start|>"
    spec.config.eos_token = "<|im_end|>"

    decoder = spec.decoder
    decoder.scale_embeddings = False
    decoder.layer_norm.gamma = weight("norm")
    for tied in decoder.embeddings, decoder.projection:
        _quantize(tied, weight("embed_tokens"))
    for number, layer in enumerate(decoder.layer):
        attention, feed_forward = layer.self_attention, layer.ffn
        attention.layer_norm.gamma = weight(f"layers.{number}.input_layernorm")
        feed_forward.layer_norm.gamma = weight(f"layers.{number}.post_attention_layernorm")
        for target, sources in (
            (attention.linear[0], ["self_attn.q", "self_attn.k", "self_attn.v"]),
            (attention.linear[1], ["self_attn.o"]),
            (feed_forward.linear_0, ["mlp.gate"]),
            (feed_forward.linear_0_noact, ["mlp.up"]),
            (feed_forward.linear_1, ["mlp.down"]),
        ):
            _quantize(target, *(weight(f"layers.{number}.{source}_proj") for source in sources))
    spec.validate()
    return spec


def convert(repository: str, folder: Path) -> None:
    """Make `folder`, which appears whole or not at all, however many processes try at once."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if folder.exists():
            return
        print(f"Setting up {repository}, once, in {folder}", file=sys.stderr)
        checkpoint = Checkpoint(repository)
        draft = Path(f"{folder}.partial")
        draft.mkdir(exist_ok=True)
        _specification(checkpoint).save(str(draft))
        shutil.copyfile(checkpoint.tokenizer, draft / "tokenizer.json")
        draft.rename(folder)


if __name__ == "__main__":
    try:
        convert(sys.argv[1], Path(sys.argv[2]))
    except Exception as error:
        print(f"{type(error).__name__}: {error}")
        sys.exit(1)
