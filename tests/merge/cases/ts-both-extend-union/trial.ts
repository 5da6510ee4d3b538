type Mode = "car" | "foot" | "bike" | "van";
