"""`headrace filter`. It starts once for every mail, so it imports only what that mail needs."""

SUMMARY = "Classify or learn one mail on standard input."
