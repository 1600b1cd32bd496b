"""The stages of a loop program, worked out from the IR alone, whichever reader made it."""
