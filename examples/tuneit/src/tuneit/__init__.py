"""Fine-tunes a tiny language model with Trainer, LoRA and DeepSpeed. It downloads nothing."""
