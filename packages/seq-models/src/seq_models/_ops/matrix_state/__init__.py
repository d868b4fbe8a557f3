"""The recurrence of Mamba-2, DeltaNet and DeltaProduct, whose state is a matrix for each head.

N is the number of writes that a token makes: DeltaProduct's Householder factors, else 1.
"""
