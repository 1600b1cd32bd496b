"""What is done with a listing of any kind: colouring its words, and comparing it with another."""
