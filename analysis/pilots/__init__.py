"""From a pilot to the study: what each size would cost, and what it could find."""
