"""Any graph as a circuit: `lowering` turns each op into `stages`, and `circuit` wires, clocks and solves them."""
