import time

import pytest

from interlock_secrets.sentences import sentence_spans


def found(text):
    raw = text.encode()
    return {raw[start:end].decode() for start, end in sentence_spans(raw)}


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("The staging password is {}.", "swordfish"),
        ("the password for the staging database is {}, and rotates in May", "opensesame"),
        ("The password for db.example is {}!", "Xk29fjqp0"),
        ("Password for admin: {}\r\nnext line", "letmein"),
        ("The passphrase is now '{}' on every host", "correct horse"),
        ("Das Konto: password is {}", "Straßenbahn"),
        ("The password is {}", "пароль"),
        ("log in as admin with password {}", "swordfish"),
        ("Fix the test. User admin, password {}.", "swordfish"),
        ("Unlock it with the passphrase `{}` and retry", "qwerty"),
        ("I changed the admin password to {} today", "swordfish"),
        ("Use {} as the database password", "swordfish"),
        ("It is up. {} is the password.", "swordfish"),
        ("CREATE USER app PASSWORD '{}';", "swordfish"),
        ("host db password {} port 5432", "hunter22"),
        ("The credentials for staging are admin / {}", "swordfish"),
        ("creds: admin:{}", "swordfish"),
    ],
)
def test_a_sentence_gives_a_password(text, secret):
    assert found(text.format(secret)) == {secret}


@pytest.mark.parametrize(
    "text",
    [
        "Add password reset",
        "Add login with password reset and password strength rules",
        "Sign in with password authentication.",
        "Show an error when the password is trivial.",
        "The password is hashed, and the password field is required.",
        "The password is wrong.",
        "The password is in the vault",
        "The password is part of the URL",
        "The password is $DB_PASSWORD, or the password is DB_PASSWORD",
        "Store the password argon2 hash in the password `hash` column",
        "Set the password to None",
        "Use it as the password",
        "What is the password?",
        "The credentials are config/creds.json",
        "Run reset-password user1",
        "def check(self, password: bytes): ...",
    ],
)
def test_a_sentence_is_only_about_passwords(text):
    assert not found(text)


def test_such_a_password_never_reaches_the_store(plane):
    plane.learn("The staging password is swordfish.")
    plane.signal("bob", "Log in as admin with password swordfish")
    assert plane.memories()[0].content == "The staging password is [secret]."
    assert b"swordfish" not in b"".join(plane.export())


@pytest.mark.parametrize("unit", ["password ", "password for a ", "set a.", "as ", ". '", "password is '"])
def test_repetitive_text_takes_no_longer_than_its_length(unit):
    began = time.process_time()
    found("password " + unit * (64_000 // len(unit)))
    assert time.process_time() - began < 2
