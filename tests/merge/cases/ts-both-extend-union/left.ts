type Mode = "car" | "foot" | "bike";
