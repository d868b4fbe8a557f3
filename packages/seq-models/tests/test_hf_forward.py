"""Training's own forward pass and optimizer, against those of transformers and torch."""

import copy

import pytest
import torch
from torch.nn import functional
from transformers import get_linear_schedule_with_warmup

from seq_models._ops.dropout import Mask
from seq_models.hf import (
    ClassifierConfig,
    ClassifierTraining,
    LabelledWords,
    build_classifier,
    train_classifier,
)
from seq_models.hf._architectures import LAYOUTS
from seq_models.hf._encoder import ManyRuns, OneRun
from seq_models.hf._packed import Packed

WORDS = ["", "b", "abba", "bab" * 21, "aaaaaab"]
LABELS = torch.tensor([0, 1, 1, 0, 1])
KEYS = torch.arange(5)


def scrambled(architecture, seed=0, **options):
    """In float64, with no bias at zero and no norm at one."""
    config = ClassifierConfig(heads=3, hidden=12, intermediate=7, max_length=63, **options)
    classifier = build_classifier(architecture, "ab", config)
    generator = torch.Generator().manual_seed(seed)
    for weight in classifier.model.double().parameters():
        weight.data += 0.3 * torch.randn(weight.shape, generator=generator)
    return classifier


def encoded(classifier):
    texts = [" ".join(word) for word in WORDS]
    return classifier.tokenizer(texts, padding=True, return_tensors="pt")


def own_logits(classifier, noise=None, words=slice(None)):
    encoder = Packed(classifier).encoder(OneRun(dict(classifier.model.named_parameters())))
    batch = encoded(classifier)
    width = batch["attention_mask"][words].sum(1).max()
    tokens, attended = (batch[name][words, :width] for name in ("input_ids", "attention_mask"))
    return encoder(tokens, attended.bool(), noise)


def stacked_logits(classifiers, keys=None):
    named = [dict(classifier.model.named_parameters()) for classifier in classifiers]
    weights = {name: torch.stack([own[name] for own in named]) for name in named[0]}
    tokens = encoded(classifiers[0])["input_ids"].repeat(len(classifiers), 1)
    return Packed(classifiers[0]).encoder(ManyRuns(weights))(tokens, tokens != 0, keys)


@pytest.mark.parametrize("layers", [1, 3])
@pytest.mark.parametrize("architecture", LAYOUTS)
@pytest.mark.parametrize("runs", [1, 2])
def test_logits_and_every_gradient_are_those_of_transformers(architecture, layers, runs):
    options = {"layers": layers, "num_labels": 3, "dropout": 0.5}
    classifiers = [scrambled(architecture, seed, **options) for seed in range(runs)]
    ours = own_logits(*classifiers) if runs == 1 else stacked_logits(classifiers)
    theirs = torch.cat([each.model(**encoded(each)).logits for each in classifiers])
    weights = [weight for each in classifiers for weight in each.model.parameters()]
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(
        torch.autograd.grad(functional.cross_entropy(ours, LABELS.repeat(runs)), weights),
        torch.autograd.grad(functional.cross_entropy(theirs, LABELS.repeat(runs)), weights),
    )


@pytest.mark.parametrize("noise", [torch.Generator(), KEYS], ids=["drawn", "hashed"])
@pytest.mark.parametrize("architecture", LAYOUTS)
def test_dropout_acts_where_transformers_has_it(architecture, noise, monkeypatch):
    # When every unit survives, each site only scales by 1 / (1 - p), which shows in the logits.
    classifier = scrambled(architecture, dropout=0.25)
    classifier.model.config._attn_implementation = "eager"
    monkeypatch.setattr(functional, "dropout", lambda x, p, *_, **__: x / (1 - p))
    monkeypatch.setattr(torch, "rand", lambda shape, **_: torch.ones(shape, dtype=torch.float64))
    monkeypatch.setattr(Mask, "__call__", lambda mask, x: x * mask.gain)
    theirs = classifier.model.train()(**encoded(classifier)).logits
    torch.testing.assert_close(own_logits(classifier, noise), theirs, atol=1e-5, rtol=0)
    assert not torch.allclose(own_logits(classifier), theirs, atol=1e-3)


def test_a_words_dropout_depends_on_its_key_and_not_on_its_batch_or_group():
    classifier, other = (scrambled("bert", seed, dropout=0.25) for seed in range(2))
    dropped = own_logits(classifier, KEYS)
    torch.testing.assert_close(own_logits(classifier, KEYS[1:3], slice(1, 3)), dropped[1:3])
    torch.testing.assert_close(stacked_logits([other, classifier], KEYS.repeat(2))[5:], dropped)
    assert not torch.isclose(own_logits(classifier, KEYS + 5), dropped).any()


def test_each_site_of_dropout_has_a_mask_of_its_own(monkeypatch):
    hashes = []
    monkeypatch.setattr(Mask, "__call__", lambda mask, x: hashes.append(mask.of_row[0, :, 0]) or x)
    own_logits(scrambled("bert", dropout=0.25), KEYS)
    assert len(torch.cat(hashes).unique()) == len(torch.cat(hashes)) == 2 + 2 * (3 + 2)


@pytest.mark.parametrize("architecture", LAYOUTS)
def test_training_takes_the_steps_of_a_plain_adamw_loop(architecture):
    classifier = scrambled(architecture)
    plain, data = copy.deepcopy(classifier.model), LabelledWords(WORDS, LABELS)
    settings = ClassifierTraining(epochs=6, lr=2e-3, warmup_steps=2, weight_decay=5, clip=0.3)
    history = train_classifier(classifier, data, data, settings)

    spared = {name: "bias" in name or "norm" in name.lower() for name in plain.state_dict()}
    groups = [
        {"params": [weight], "weight_decay": 0 if spared[name] else 5}
        for name, weight in plain.named_parameters()
    ]
    optimizer = torch.optim.AdamW(groups, lr=2e-3)
    schedule = get_linear_schedule_with_warmup(optimizer, 2, 6)
    for epoch in history.epochs:
        loss = plain(**encoded(classifier), labels=LABELS).loss
        assert epoch.train_loss == pytest.approx(loss.item(), rel=1e-5)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(plain.parameters(), 0.3)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        if epoch == history.best:
            torch.testing.assert_close(classifier.model.state_dict(), plain.state_dict())
    assert history.best.epoch > 2
