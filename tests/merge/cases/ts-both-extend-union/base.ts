type Mode = "car" | "foot";
