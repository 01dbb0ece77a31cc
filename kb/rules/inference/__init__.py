"""From rules to answers: the index, policies, chaining, batches and explanations."""
