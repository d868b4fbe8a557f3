"""Training's own forward pass and optimizer, against those of transformers and torch."""

import copy

import pytest
import torch
from torch.nn import functional
from transformers import get_linear_schedule_with_warmup

from seq_models._models.encoder import Encoder
from seq_models._models.encoder_layouts import LAYOUTS
from seq_models.hf import (
    ClassifierConfig,
    ClassifierTraining,
    LabelledWords,
    build_classifier,
    train_classifier,
)

WORDS = ["", "b", "abba", "bab" * 21, "aaaaaab"]
LABELS = torch.tensor([0, 1, 1, 0, 1])


def scrambled(architecture, **options):
    """In float64, with no bias at zero and no norm at one."""
    config = ClassifierConfig(heads=3, hidden=12, intermediate=7, max_length=63, **options)
    classifier = build_classifier(architecture, "ab", config)
    generator = torch.Generator().manual_seed(0)
    for weight in classifier.model.double().parameters():
        weight.data += 0.3 * torch.randn(weight.shape, generator=generator)
    return classifier


def encoded(classifier):
    texts = [" ".join(word) for word in WORDS]
    return classifier.tokenizer(texts, padding=True, return_tensors="pt")


def own_logits(classifier, generator=None):
    weights = dict(classifier.model.named_parameters())
    layout, config = LAYOUTS[classifier.architecture], classifier.config
    forward = Encoder(layout, config.layers, config.heads, config.dropout, weights, generator)
    return forward(encoded(classifier)["input_ids"])


@pytest.mark.parametrize("layers", [1, 3])
@pytest.mark.parametrize("architecture", LAYOUTS)
def test_logits_and_every_gradient_are_those_of_transformers(architecture, layers):
    classifier = scrambled(architecture, layers=layers, num_labels=3, dropout=0.5)
    ours, theirs = own_logits(classifier), classifier.model(**encoded(classifier)).logits
    weights = list(classifier.model.parameters())
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(
        torch.autograd.grad(functional.cross_entropy(ours, LABELS), weights),
        torch.autograd.grad(functional.cross_entropy(theirs, LABELS), weights),
    )


@pytest.mark.parametrize("architecture", LAYOUTS)
def test_dropout_acts_where_transformers_has_it(architecture, monkeypatch):
    # When every unit survives, each site only scales by 1 / (1 - p), which shows in the logits.
    classifier = scrambled(architecture, dropout=0.25)
    classifier.model.config._attn_implementation = "eager"
    monkeypatch.setattr(functional, "dropout", lambda x, p, *_, **__: x / (1 - p))
    monkeypatch.setattr(torch, "rand", lambda shape, **_: torch.ones(shape, dtype=torch.float64))
    theirs = classifier.model.train()(**encoded(classifier)).logits
    torch.testing.assert_close(own_logits(classifier, torch.Generator()), theirs, atol=1e-5, rtol=0)
    assert not torch.allclose(own_logits(classifier), theirs, atol=1e-3)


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
