(function_definition name: (_) @name) @definition.function
(program [(variable_assignment name: (variable_name) @name) @definition.variable @repeatable
  (declaration_command (variable_assignment name: (variable_name) @name) @definition.variable @repeatable)])
