"""Each policy says what it would like to start; the dispatcher holds it to the certificate."""
