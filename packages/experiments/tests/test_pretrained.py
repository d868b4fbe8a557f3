"""Pretrained models in context: a tiny local one, against one plain call for each position."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

from dfa_experiments import ExperimentError, Run
from dfa_experiments._planning.plan import make_plan
from dfa_experiments._planning.resolve import resolve
from dfa_experiments._planning.studies import find_study
from dfa_experiments._studies.pretrained.icl_pretrained import answer
from experiments_command import experiments, metric

STUDY = find_study("icl-pretrained")
SHORT = {"prompts": 3, "task.demo_steps": 5, "task.query_steps": 4}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A space merges with a letter or ?, and never with a digit. Two new lines merge too."""
    merges = [("Ġ", letter) for letter in "ABCDEabcde?"] + [("Ċ", "Ċ"), ("A", "A")]
    tokens = ["<s>", *sorted(pre_tokenizers.ByteLevel.alphabet()), *map("".join, merges)]
    tokenizer = Tokenizer(models.BPE({token: i for i, token in enumerate(tokens)}, merges))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.decoder = decoders.ByteLevel()
    path = tmp_path_factory.mktemp("tiny")
    wrapped = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, bos_token="<s>")
    wrapped.save_pretrained(path)
    sizes = {"n_embd": 16, "n_layer": 2, "n_head": 2, "n_positions": 200, "vocab_size": len(tokens)}
    torch.manual_seed(0)
    config = transformers.GPT2Config(**sizes, initializer_range=0.5, bos_token_id=0, eos_token_id=0)
    transformers.GPT2LMHeadModel(config).save_pretrained(path)
    return path


def settings_of(folder, values=()):
    return resolve(STUDY.settings, {"model": f"hf:{folder}"} | SHORT | dict(values))


def by_whole_texts(settings, test, row):
    """Each symbol's probability, as that of the whole text that ends in it."""
    model = transformers.AutoModelForCausalLM.from_pretrained(settings.name)
    tokenizer, form = transformers.AutoTokenizer.from_pretrained(settings.name), settings._format()
    pieces = form.pieces(test.token_names, 5)
    for position in test.positions[row][test.positions[row] >= 0]:
        text = form.instruction + "".join(pieces[t] for t in test.tokens[row, : position + 1])
        texts = ["<s>" * settings.start_token + text + piece for piece in pieces[:5]]
        ids = torch.tensor(tokenizer(texts)["input_ids"])
        with torch.no_grad():
            scores = (
                model(ids, use_cache=False)
                .logits.log_softmax(-1)[:, :-1]
                .gather(2, ids[:, 1:, None])
            )
        yield scores.double().sum(dim=(1, 2)).softmax(0).numpy()


@pytest.mark.parametrize(
    "values",
    [
        {"task.hidden": 0.5, "start_token": True},
        {"format": "digits", "format.instruction": ""},
        {"format": "arrows", "task": "2S2A+3S3A", "format.separator": " |\\n"},
    ],
)
def test_a_symbol_is_scored_as_the_text_that_the_model_would_write(folder, values):
    assert_plain(settings_of(folder, values))


def assert_plain(settings):
    task, checkpoint = settings.tested(), settings.checkpoint()
    found, _ = answer(checkpoint.load("cpu"), settings.tokens(task, checkpoint), lambda *_: None)
    plain = [
        p for row in range(settings.prompts) for p in by_whole_texts(settings, task.tests[""], row)
    ]
    np.testing.assert_allclose(found, plain, atol=2e-4)


def saved(folder, kind, auto=transformers.AutoModelForCausalLM, **settings):
    """Another architecture, with the folder's tokenizer."""
    shutil.copytree(folder, kind)
    sizes = {"vocab_size": 300, "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    torch.manual_seed(0)
    auto.from_config(transformers.AutoConfig.for_model(kind, **sizes | settings)).save_pretrained(
        kind
    )
    return Path(kind)


def measured(settings):
    run = Run(0, "cpu", Path(), {}, lambda *_: None)
    STUDY.measure(settings, run)
    return run._result.metrics


_HYBRID = {"intermediate_size": 16, "num_key_value_heads": 2, "initializer_range": 0.3}
_EXPERTS = {"num_experts": 2, "num_experts_per_tok": 1, **_HYBRID}
_LINEAR = {
    f"linear_{n}": 4 for n in ("key_head_dim", "value_head_dim", "num_key_heads", "num_value_heads")
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "sizes"),
    [
        ("mamba", {"initializer_range": 0.3}),
        (
            "jamba",
            {
                "attn_layer_period": 2,
                "attn_layer_offset": 1,
                "use_mamba_kernels": False,
                **_EXPERTS,
            },
        ),
        ("lfm2", {"layer_types": ["conv", "full_attention"], **_HYBRID}),
        (
            "qwen3_next",
            {"layer_types": ["linear_attention", "full_attention"], **_EXPERTS, **_LINEAR},
        ),
    ],
)
def test_recurrent_and_hybrid_models_run(folder, kind, sizes):
    assert_plain(
        settings_of(saved(folder, kind, **sizes), {"prompts": 2, "format.instruction": "A"})
    )


def test_a_start_token_is_read_where_the_tokenizer_adds_one(folder):
    tokenizer = transformers.AutoTokenizer.from_pretrained(shutil.copytree(folder, "opened"))
    adding = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 0)])
    tokenizer.backend_tokenizer.post_processor = adding
    tokenizer.save_pretrained("opened")
    for place, forced, count in (folder, False, 0), ("opened", False, 1), ("opened", True, 1):
        settings = settings_of(place, {"start_token": forced})
        assert settings.tokens(settings.tested(), settings.checkpoint()).rows[0].count(0) == count


@pytest.mark.parametrize(
    ("kind", "sizes", "message"),
    [
        ("bert", {"auto": transformers.AutoModelForPreTraining}, "masked language model"),
        ("xlnet", {"d_head": 8, "d_inner": 16}, "masked language model"),
        ("mpt", {"max_seq_len": 20}, "reads at most 20"),
    ],
)
def test_a_model_that_cannot_answer_is_refused_before_any_work(folder, kind, sizes, message):
    with pytest.raises(ExperimentError, match=message):
        settings_of(saved(folder, kind, **sizes))._check()


def test_nan_and_a_model_that_reads_ahead_give_no_accuracy(folder):
    settings = settings_of(folder)
    checkpoint = settings.checkpoint()
    model, prompts = checkpoint.load("cpu"), settings.tokens(settings.tested(), checkpoint)
    with (
        model.transformer.wte.register_forward_hook(lambda _, x, y: y + y.mean(1, keepdim=True)),
        pytest.raises(ExperimentError, match="depends on later tokens"),
    ):
        answer(model, prompts, lambda *_: None)
    model.transformer.ln_f.bias.data[0] = torch.nan
    model.save_pretrained(shutil.copytree(folder, "nan"))
    with pytest.raises(ExperimentError, match="returned NaN"):
        measured(settings_of("nan"))


def test_a_random_model_is_found_out_on_the_prompts_of_the_trained_ones(folder):
    settings = settings_of(folder, {"prompts": 30})
    metrics = measured(settings)
    own, solver = metrics["accuracy"], metrics["baseline solver: accuracy"]
    assert own.interval[0] <= own.value < 0.5 and own.interval[1] < solver.interval[0]
    assert metrics["mass on the symbols"].value < 0.2
    options = {key: value for key, value in SHORT.items() if key != "prompts"}
    compared = resolve(find_study("icl-compare").settings, {"task": "3S3A"} | options)
    theirs = compared._sources()[-1].make().tests[""].subset(slice(30))
    assert np.array_equal(theirs.tokens, settings.tested().tests[""].tokens)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"format.symbol": "{}"}, "no token of its own"),
        ({"format.symbols": "ABCDZ"}, "differ in their last token alone"),
        ({"format.symbols": "AB"}, "needs 5 names"),
        ({"format.actions": "ABCDE"}, "a text of its own"),
        ({"format.query": "\\n?"}, "merges or splits"),
        ({"format.query": "<s>"}, "as <s>"),
        ({"format": "digits", "task.hidden": 1}, "stands for a hidden state"),
        ({"format.symbol": "x"}, "format.symbol=x"),
        ({"format.seperator": "x"}, "Did you mean 'format.separator'"),
        ({"task.demo_steps": 50}, "reads at most 200"),
        ({"task": "S3"}, "takes trajectories"),
        ({"model": "gpt2"}, "hf:NAME"),
        ({"model": "hf:."}, "no config.json"),
    ],
)
def test_what_would_be_scored_wrongly_is_refused(folder, values, message):
    with pytest.raises(ExperimentError, match=message):
        settings_of(folder, values)._check()


def test_damaged_weights_are_named(folder):
    shutil.copytree(folder, "cut")
    Path("cut/model.safetensors").write_bytes(b"cut short")
    with pytest.raises(ExperimentError, match="hf:cut cannot be used"):
        measured(settings_of("cut"))


def test_other_weights_in_a_folder_are_another_run():
    def run_of(weights):
        Path("mine").mkdir(exist_ok=True)
        Path("mine/model.safetensors").write_text(weights)
        return make_plan("icl-pretrained", ["model=hf:mine"]).runs[0].entry.id

    assert run_of("1") == run_of("1") != run_of("22")


@pytest.mark.slow
def test_distilgpt2_learns_much_of_both_tasks_from_the_prompt():
    arguments = "task=3S3A,regbench", "format=letters", "prompts=4"
    experiments("run", "icl-pretrained", *arguments, "--out", "out")
    assert min(metric("accuracy")) > 0.7
    assert min(metric("mass on the symbols")) > 0.8
