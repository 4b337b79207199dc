"""Language models as training sees them: their chat format (`chat`) and their log-probs (`policy`)."""

NATIVE_FAMILIES = ("llama", "qwen2", "qwen3")
