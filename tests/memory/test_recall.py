import math
import random
import shutil
from pathlib import Path

import pytest

from interlock import Plane
from interlock_memory import index


def recalled(plane, query, **options):
    return [memory.content for memory in plane.recall(query, **options)]


@pytest.mark.parametrize(
    ("content", "query"),
    [
        ("Running the migrations locks the table", "how do I run a migration?"),
        ("parse_args swallows errors", "parseArgs"),
        ("HTTPServerError is retried", "http server"),
        ("The helpformatter wraps lines", "help formatter"),
        ("See src/auth/session.py", "session.py"),
        ("Le café est fermé", "CAFE"),
        ("数据库迁移需要锁表", "迁移"),
        ("To be or not to be", "to be"),
    ],
)
def test_a_memory_is_found_by_any_spelling(plane, content, query):
    plane.learn(content)
    plane.learn("How the weather is")
    assert recalled(plane, query) == [content]


def test_rare_words_whole_identifiers_and_confidence_rank_higher(plane):
    for text in ("The build is slow", "The build is green", "The linker is slow", "The build uses make"):
        plane.learn(text)
    assert recalled(plane, "build linker")[0] == "The linker is slow"
    plane.learn("Call load_config once")
    plane.learn("A config may load")
    assert recalled(plane, "load_config")[0] == "Call load_config once"
    plane.learn("Retries are safe")
    plane.learn("Retries are free", confidence=0.2, type="insight")
    assert recalled(plane, "retry") == ["Retries are safe", "Retries are free"]
    assert recalled(plane, "retry", type="insight") == ["Retries are free"]


def test_a_deep_search_follows_shared_symbols(plane):
    chain = ["Login is slow in check_password", "check_password calls hash_rounds", "hash_rounds is tunable"]
    for text in (*chain, "Logout uses drop_session"):
        plane.learn(text)
    assert recalled(plane, "login") == chain[:1]
    assert recalled(plane, "login", effort=1) == chain[:2]
    assert [m.via for m in plane.recall("login", deep=True)] == [
        None,
        "symbol:check_password",
        "symbol:hash_rounds",
    ]


def test_a_chart_keeps_a_memory_s_text_as_text(plane):
    plane.learn('Use run_it"]; click n0 "x')
    assert plane.recall("run_it", mermaid=True).splitlines()[1].count('"') == 2


@pytest.mark.parametrize("seed", range(3))
def test_the_index_ranks_as_scoring_each_memory_in_turn_would(plane, seed):
    rng = random.Random(seed)
    vocabulary = [f"w{n}" for n in range(12)]
    documents = {
        number: [
            index.prior_term(rng.randrange(1, 60), rng.random()),
            *rng.sample(vocabulary, rng.randrange(6)),
        ]
        for number in rng.sample(range(3 * index.BLOCK), 300)
    }
    gone = {number: documents[number] for number in rng.sample(sorted(documents), 100)}
    with plane.write() as tx:
        index.update(tx, documents, present=True)
        index.update(tx, gone, present=False)
        for _ in range(20):
            weights = {
                term: rng.randrange(1, 600) / 64 for term in rng.sample(vocabulary, rng.randrange(1, 9))
            }
            scores = {
                number: sum(weights.get(term, 0) for term in terms) * math.pow(1.05, int(terms[0][1:]))
                for number, terms in documents.items()
                if number not in gone
            }
            best = sorted((n for n in scores if scores[n]), key=lambda n: (scores[n], n), reverse=True)[:10]
            assert list(index.Index(tx).best(weights, 10)) == best


@pytest.mark.one_store
def test_the_index_that_an_earlier_version_wrote_is_searched_and_updated(tmp_path):
    earlier = shutil.copy(Path(__file__).parents[1] / "fixtures/store-0.2.0.db", tmp_path)
    with Plane.open(earlier, repo=tmp_path) as plane:
        stored = plane.memories()
        assert stored
        for memory in stored:
            assert recalled(plane, memory.content)[0] == memory.content
            plane.forget(memory.id, agent_id="user")
            assert memory.content not in recalled(plane, memory.content)
