; Only functions are followed: a variable may come from the environment.
(command_name (word) @reference)
(case_statement (case_item value: (word) @unique.case)) @within
