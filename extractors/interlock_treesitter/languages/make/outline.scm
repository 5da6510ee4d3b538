((rule (targets (word) @name)) @definition.target @repeatable (#not-match? @name "^\\.[A-Z_]+$"))
[(variable_assignment name: (_) @name) (shell_assignment name: (_) @name) (define_directive name: (_) @name)] @definition.variable @repeatable
