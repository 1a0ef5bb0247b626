"""Tiny random models with a real byte-level tokenizer, built from configs."""

from functools import cache
from pathlib import Path

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast
from wordfreq import top_n_list

ARCHITECTURES = ["llama", "qwen2", "qwen3", "gemma2", "gemma3_text", "mistral", "phi", "phi3", "gpt2"]
CHAT_TEMPLATE = (
    "{% for message in messages %}"
    "{% if message.role not in ['system', 'user', 'assistant', 'tool'] %}{{ raise_exception('role') }}{% endif %}"
    "<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


@cache
def _trained_tokenizer(size):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=size,
        special_tokens=["<|endoftext|>", "<|im_start|>", "<|im_end|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator([" ".join(top_n_list("en", 4000, wordlist="small"))], trainer)
    return tokenizer.to_str()


def save_tiny_tokenizer(folder, chat_template=CHAT_TEMPLATE, vocabulary=2000):
    PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer.from_str(_trained_tokenizer(vocabulary)),
        eos_token="<|im_end|>",
        pad_token="<|endoftext|>",
        chat_template=chat_template,
    ).save_pretrained(folder)


def save_tiny_model(
    folder, architecture="llama", seed=0, chat_template=True, vocabulary=2000, head_dim=16, **save_options
):
    shape = {"hidden_size": 64, "num_hidden_layers": 3, "num_attention_heads": 4, "max_position_embeddings": 2048}
    if architecture != "gpt2":
        shape |= {"intermediate_size": 128, "num_key_value_heads": 2, "head_dim": head_dim}
    tokens = {"vocab_size": vocabulary, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
    torch.manual_seed(seed)
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(architecture, **shape, **tokens))
    model.save_pretrained(folder, **save_options)
    save_tiny_tokenizer(folder, CHAT_TEMPLATE if chat_template else None, vocabulary)
    return Path(folder)


def save_tiny_adapter(model_folder, folder, seed=0, **lora):
    from peft import LoraConfig, get_peft_model

    torch.manual_seed(seed)
    config = LoraConfig(**{"r": 2, "lora_alpha": 1, "target_modules": "all-linear", "init_lora_weights": False} | lora)
    get_peft_model(AutoModelForCausalLM.from_pretrained(model_folder), config).save_pretrained(folder)
    return Path(folder)
