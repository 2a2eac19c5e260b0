"""Typos, versions, other spellings and other languages."""

import shutil
import unicodedata

import pytest

from memdesk.config.settings import load_settings
from memdesk.core.person import Person
from memdesk.core.search import indexed_text, tokenizer
from memdesk.core.search.embedding_model import OnnxModel
from memdesk.core.search.indexed_text import Prefixes
from tests.search.test_search import load
from tests.support import FakeModel, found, note

FORMS = {
    "Миграции базы данных запускаются перед релизом": ["миграция", "РЕЛИЗЫ"],
    "Ёлочные огни выключены": ["елочный"],
    "Οι διακομιστές επανεκκινούνται κάθε βράδυ": ["διακομιστής", "ΒΡΑΔΥ"],
    "يتم تحديث الخوادم كل ليلة": ["خوادم", "تَحْدِيث"],
    "הַשָּׁרָת נופל": ["השרת"],
    "Die Häuser werden jede Nacht gesichert": ["Haus"],
    "Les journaux sont effacés chaque nuit": ["journal", "effacer", "EFFACES"],
    "Las pruebas se ejecutan con cada cambio": ["ejecutar"],
    "Servrarna startas om och töms varje natt": ["tömma töms", "servrar"],
    "Sunucular her gece yeniden başlatılır ve silinir": ["sunucu", "baslatilir"],
    "Łódź ma własny klaster": ["lodz"],
    "Große Straße": ["STRASSE"],
    "データベースを止める": ["ﾃﾞｰﾀﾍﾞｰｽ", unicodedata.normalize("NFD", "データ")],
    "배포는 금요일에 금지": [unicodedata.normalize("NFD", "배포")],
    "ＧｒａｐｈＱＬの設定": ["graphql"],
    "Kubernetes ingress needs an annotation": ["kuberentes", "ukbernetes", "anotation ingres"],
    "Redis holds the queue": ["reids"],
    "Release v2.49.0 signs provenance": ["2.49", "v2.49", "2.49.0", "２．４９"],
    "Release v2.48.0 drops the exporter": ["2.48"],
    "Needs python3.11.4 exactly": ["3.11"],
    "Workers die when the MIT header breaks": ["workers die", "MIT license header"],
}


@pytest.fixture
def library(open_desk):
    person = Person(open_desk(model=None))
    load(person, ({"text": text} for text in FORMS))
    return person


def test_another_form_or_spelling_finds_the_note_and_is_highlighted(library):
    for text, queries in FORMS.items():
        for query in queries:
            hits = library.search(query).hits
            assert [hit.memory.text for hit in hits[:1]] == [text], query
            assert tokenizer.highlights(text, hits[0].terms), query


def test_an_article_or_a_merely_similar_word_is_no_match(library):
    for query in ("les tartes", "die Katze", "las flores", "перед обедом", "bread", "2.47"):
        assert found(library.search(query)) == [], query


def test_a_highlight_covers_the_characters_as_they_were_written():
    text = "ﾃﾞｰﾀ/ﬁle.name"

    spans = tokenizer.highlights(text, {"file", "name"})

    assert [text[start:end] for start, end in spans] == ["ﬁle", "name"]


@pytest.mark.parametrize(
    "text", ["du and su in ci", "os error 13", "man page", "ls -la", "Use `de la` here", "MIT"]
)
def test_a_developers_words_are_english(text):
    assert tokenizer.is_english(text)


@pytest.mark.parametrize("is_multilingual", [False, True])
def test_meaning_counts_only_for_text_that_the_model_reads(open_desk, is_multilingual):
    class Model(FakeModel):
        SYNONYMS = (("машина", "car"), ("automobile", "car"))

        def load(self):
            embedder = super().load()
            embedder.is_multilingual = is_multilingual
            return embedder

    person = Person(open_desk(model=Model()))
    note(person, "машина")
    note(person, "automobile")

    for query, other in (("машина", "automobile"), ("automobile", "машина")):
        assert found(person.search(query)) == [query, *[other] * is_multilingual]


def test_the_default_model_is_found_to_read_only_english(real_model):
    assert not real_model.load().is_multilingual


def test_a_model_gets_the_prefixes_of_its_family_unless_its_folder_names_others(tmp_path):
    assert indexed_text.prefixes_of("intfloat/multilingual-e5-large", tmp_path) == (
        "query: ",
        "passage: ",
    )
    assert indexed_text.prefixes_of("Xenova/all-MiniLM-L6-v2", tmp_path) == Prefixes()

    declared = tmp_path / "config_sentence_transformers.json"
    declared.write_text('{"prompts": {"query": "q: ", "document": "d: "}}')
    assert indexed_text.prefixes_of("~/e5-small", tmp_path) == ("q: ", "d: ")

    declared.write_text("[")
    assert indexed_text.prefixes_of("~/e5-small", tmp_path) == ("query: ", "passage: ")


def test_queries_and_passages_are_embedded_behind_their_prefixes(real_model, tmp_path, monkeypatch):
    folder = shutil.copytree(real_model._folder, tmp_path / "e5-small")
    monkeypatch.setenv("MEMDESK_MODEL", str(folder))
    plain, prefixed = real_model.load(), OnnxModel(load_settings()).load()

    assert prefixed.embed_query("otter") == pytest.approx(plain.embed_query("query: otter"))
    assert prefixed.embed(["otter"]) == pytest.approx(plain.embed(["passage: otter"]))
    assert prefixed.identity.endswith("passage:")


def test_an_abbreviation_and_its_word_find_each_other(person):
    note(person, "Pin new deps")
    note(person, "Kubernetes runs the workers")

    assert found(person.search("dependencies")) == ["Pin new deps"]
    assert found(person.search("k8s")) == ["Kubernetes runs the workers"]


def test_chatter_counts_for_less_than_a_word_that_is_as_rare(person):
    note(person, "heron notes")
    note(person, "just notes")

    assert found(person.search("just heron "))[0] == "heron notes"
