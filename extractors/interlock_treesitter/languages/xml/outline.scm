((element (_ (Attribute (Name) @_key (AttValue) @name))) @definition.element @repeatable
  (#match? @_key "^(\\w+:)?(name|id|key|Name|Key|Include)$"))
