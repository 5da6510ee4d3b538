(class_declaration declaration_kind: ["class" "actor"] name: (_) @name) @definition.class
(class_declaration declaration_kind: "struct" name: (_) @name) @definition.struct
(class_declaration declaration_kind: "enum" name: (_) @name) @definition.enum
(class_declaration declaration_kind: "extension" name: (_) @name) @definition.scope
(protocol_declaration name: (_) @name) @definition.interface
(typealias_declaration "typealias" . (_) @name) @definition.type
(enum_entry name: (simple_identifier) @name) @definition.constant @opaque
(function_declaration "func" . _ @name (type_parameters)? @generics) @definition.function @parameters
(function_declaration "func" . _ @name (type_parameters)? @generics "->" . (_) @returns) @definition.function @parameters
(protocol_function_declaration "func" . _ @name) @definition.method @parameters
(protocol_function_declaration "func" . _ @name "->" . (_) @returns) @definition.method @parameters
(init_declaration "init" @name) @definition.constructor @parameters
(source_file (property_declaration (pattern bound_identifier: (_) @name)) @definition.variable)
(class_body (property_declaration (pattern bound_identifier: (_) @name)) @definition.field)
(enum_class_body (property_declaration (pattern bound_identifier: (_) @name)) @definition.field)
(protocol_property_declaration (pattern bound_identifier: (_) @name)) @definition.field
(_ (inheritance_specifier inherits_from: (_) @base)) @derived

(_ (modifiers (visibility_modifier ["private" "fileprivate"]))) @private
(_ (modifiers (property_modifier ["static" "class"]))) @static

; A caller names a parameter by its label. Labels tell overloads apart, so the whole parameter is its type.
(parameter . (simple_identifier) @name (#not-eq? @name "_")) @parameter.keyword @type
(parameter . (simple_identifier) @_label . (simple_identifier) @name (#eq? @_label "_")) @parameter.plain @type
(parameter . (simple_identifier) @name . ":" (#eq? @name "_")) @parameter.plain @type
(_ (parameter) @optional . "=")
(_ (parameter "...")) @opaque

(import_declaration (identifier) @module @all) @import
