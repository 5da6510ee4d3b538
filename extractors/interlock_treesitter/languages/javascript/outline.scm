(function_declaration name: (_) @name parameters: (_) @parameters) @definition.function
(generator_function_declaration name: (_) @name parameters: (_) @parameters) @definition.function
(method_definition name: (_) @name parameters: (_) @parameters) @definition.method
(variable_declarator
  name: (identifier) @name
  value: [(arrow_function parameters: (_) @parameters) (function_expression parameters: (_) @parameters)]) @definition.function
(expression_statement
  (assignment_expression
    left: (member_expression
      object: [(identifier) @owner (member_expression object: (identifier) @owner property: (_) @_prototype)]
      property: (_) @name)
    right: [(arrow_function parameters: (_) @parameters) (function_expression parameters: (_) @parameters)])
  @definition.function @public
  (#eq? @_prototype "prototype")
  (#not-eq? @owner "exports"))
(assignment_expression
  left: (member_expression object: (_) @_exports property: (_) @name)
  right: [(arrow_function parameters: (_) @parameters) (function_expression parameters: (_) @parameters)]
  (#any-of? @_exports "exports" "module.exports")) @definition.function @public @repeatable
(assignment_expression
  left: (member_expression object: (_) @_exports property: (_) @name)
  (#any-of? @_exports "exports" "module.exports")) @definition.variable @public @repeatable
(field_definition property: (_) @name) @definition.field
(field_definition property: (_) @name value: (arrow_function parameters: (_) @parameters)) @definition.method
(field_definition "static") @static
(class_declaration (class_heritage (_) @base)) @derived

(formal_parameters [(identifier) @name (object_pattern) (array_pattern)] @parameter.plain)
(formal_parameters (assignment_pattern left: [(identifier) @name (object_pattern) (array_pattern)]) @parameter.plain @optional)
(formal_parameters (rest_pattern (_) @name) @parameter.rest)
