package guard

// expr walks an expression: it resolves its columns and checks its code.
func (a *analysis) expr(e *Expr, sc *scope) {
	if e == nil || a.steps > maxSteps {
		return
	}
	risks := a.risks
	switch e.Kind {
	case ColumnExpr:
		a.column(e, sc)
	case StarExpr:
		a.rowOf(e, sc)
	case ConstantExpr, ParameterExpr:
	case AndExpr, OrExpr, NotExpr:
		a.exprs(e.Args, sc)
	case CompareExpr:
		a.compare(e, sc)
	case SubqueryExpr:
		a.subquery(e, sc)
	case CallExpr:
		a.call(e, sc)
	default:
		a.operation(e, sc)
	}
	if e.Stable {
		a.risks = risks
	}
}

func (a *analysis) exprs(list []*Expr, sc *scope) {
	for _, e := range list {
		a.expr(e, sc)
	}
}

// gather walks an expression, and returns the values that it reads.
func (a *analysis) gather(e *Expr, sc *scope) []*value {
	b := sc.block
	outer := b.reads
	b.reads = nil
	a.expr(e, sc)
	reads := b.reads
	b.reads = outer
	return reads
}

// rowOf walks t.* where it is a value.
func (a *analysis) rowOf(e *Expr, sc *scope) {
	if len(e.Name) == 0 {
		return
	}
	if r, home := a.qualifier(e, e.Name, sc); r != nil {
		a.useRow(r, sc, home)
	} else {
		a.unresolved(e)
	}
}

func (a *analysis) operation(e *Expr, sc *scope) {
	switch e.Kind {
	case OperatorExpr:
		a.operators = append(a.operators, e)
	case CastExpr:
		a.casts = append(a.casts, e)
	case FieldExpr:
		a.fieldCall(e.Name[0], e.Span.From)
	}
	if _, isConstant := a.constantOperand(e); !isConstant {
		a.risks++
	}
	a.exprs(e.Args, sc)
	if e.Kind == FieldExpr {
		a.rowField(e, sc)
	}
	if e.Select != nil {
		a.subquery(e, sc)
	}
}

func (a *analysis) call(e *Expr, sc *scope) {
	b := sc.block
	class := a.checkCall(e)
	b.windowed = b.windowed || e.Window
	if class != Aggregate || e.Window {
		a.risks++
		a.exprs(e.Args, sc)
		return
	}
	// An aggregate's arguments are computed after every filter, wherever its result is used.
	b.aggregates = append(b.aggregates, e)
	b.inAggregates++
	for _, argument := range e.Args {
		a.gather(argument, sc)
	}
	b.inAggregates--
}

// subquery walks a subquery whose rows no CompareExpr accounts for.
func (a *analysis) subquery(e *Expr, sc *scope) {
	first := len(sc.block.children)
	rows := a.query(e.Select, sc, false)
	if e.Operator == "EXISTS" {
		want(e.Select, sc.block.children[first:], 1)
		return
	}
	a.risks++
	if e.Operator != "" {
		// A comparison that the guard knows nothing of may be pushed into it.
		a.exposeFields(rows.fields)
	}
}
