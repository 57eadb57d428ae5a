"""The native solver. It proposes hyperplanes and multipliers; the certificate judges them."""
