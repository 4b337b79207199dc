"""Random weights in Qwen3-0.6B's shape, so that a step can be measured without a download."""

import json
from pathlib import Path

import numpy as np

QWEN3_06B = {
    "vocab_size": 151_936,
    "hidden_size": 1024,
    "intermediate_size": 3072,
    "num_hidden_layers": 28,
    "num_attention_heads": 16,
    "num_key_value_heads": 8,
    "head_dim": 128,
    "tie_word_embeddings": True,
}
PROMPT_TOKENS = 96


def write_tokenizer(folder: Path) -> None:
    import transformers
    from tokenizers import Tokenizer, models, pre_tokenizers

    words = {f"w{index}": index for index in range(QWEN3_06B["vocab_size"])}
    tokenizer = Tokenizer(models.WordLevel(words, unk_token="w1"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    fast = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="w0", pad_token="w0")
    fast.add_special_tokens({"eos_token": transformers.AddedToken("w0", single_word=True, special=True)})
    fast.save_pretrained(folder)


def write_random_model(folder: Path, device: str, stop_tokens: int) -> None:
    """Writes the weights, a tokenizer whose words are numbers, and questions made of those words."""
    import torch
    import transformers

    write_tokenizer(folder / "model")
    torch.manual_seed(0)
    with torch.device(device):
        config = transformers.Qwen3Config(**QWEN3_06B, eos_token_id=list(range(stop_tokens)))
        transformers.Qwen3ForCausalLM(config).bfloat16().save_pretrained(folder / "model")
    rng = np.random.default_rng(0)
    for name in ("train", "test"):
        questions = (
            " ".join(f"w{i}" for i in ids)
            for ids in rng.integers(1000, QWEN3_06B["vocab_size"], (200, PROMPT_TOKENS))
        )
        lines = (json.dumps({"question": question, "answer": "1"}) for question in questions)
        (folder / f"{name}.jsonl").write_text("\n".join(lines))
