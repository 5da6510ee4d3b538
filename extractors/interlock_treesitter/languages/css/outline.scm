(rule_set (selectors) @name) @definition.rule @repeatable
(keyframes_statement (keyframes_name) @name) @definition.keyframes @repeatable
((declaration (property_name) @name) @definition.variable (#match? @name "^--"))
