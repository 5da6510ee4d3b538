import z from "z";
