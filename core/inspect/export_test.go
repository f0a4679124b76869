package inspect

// NewSurvey lets a test survey a model that no job has validated.
var NewSurvey = newSurvey
