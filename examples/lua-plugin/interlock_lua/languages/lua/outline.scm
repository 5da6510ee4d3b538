(function_declaration
  name: [
    (identifier) @name @callable
    (dot_index_expression table: (_) @owner field: (_) @name @callable)
    (method_index_expression table: (_) @owner method: (_) @name @callable)
  ]
  parameters: (_) @parameters) @definition.function

(parameters name: (identifier) @name @parameter.plain)
(parameters (vararg_expression) @parameter.rest)
