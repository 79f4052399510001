"""Runs llama.cpp's converter, inside the converter's environment."""

import runpy
import sys
from pathlib import Path

sys.path[:0] = ["/llama", "/llama/gguf-py"]

# A multilingual BERT borrows XLM-RoBERTa's vocabulary, which the converter looks for only in XLM-RoBERTa itself.
if Path("/model/sentencepiece.bpe.model").exists():
    from conversion.bert import BertModel

    BertModel.set_vocab = BertModel._xlmroberta_set_vocab

runpy.run_path("/llama/convert_hf_to_gguf.py", run_name="__main__")
